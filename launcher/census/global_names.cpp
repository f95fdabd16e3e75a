#include "launcher/census/global_names.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "processor/processor.h"

namespace allocswap::census {

std::string static_data_of(std::string_view path) { return cat("[static data of ", base_name(path), "]"); }

GlobalNames::GlobalNames(Strings debug_folders) : debug_files_(std::move(debug_folders)) {
  debug_files_.pause_servers(true);
}

std::string GlobalNames::name_at(uint64_t address, std::string_view path,
                                 const std::vector<LoadedFile>& files) {
  const auto file = std::find_if(files.rbegin(), files.rend(), [&](const LoadedFile& each) {
    return each.start <= address && path.starts_with(each.path);
  });
  std::string unnamed = static_data_of(file != files.rend() ? file->path : path);
  if (file == files.rend()) return unnamed;
  struct stat status {};
  if (stat(file->source.c_str(), &status) != 0) return unnamed;
  Module& module = modules_[{status.st_dev, status.st_ino}];
  if (const std::optional<ElfFile> content = module.symbols ? std::nullopt : file->open()) {
    const auto segments = content->segments();
    const auto first = std::find_if(segments.begin(), segments.end(),
                                    [](const Elf64_Phdr& segment) { return segment.p_type == PT_LOAD; });
    module = {first != segments.end() ? first->p_vaddr & -processor::page_size() : 0,
              std::make_unique<ModuleSymbols>(ModuleFile{file->path, content->build_id()},
                                              open_file(file->source, O_RDONLY), debug_files_)};
  }
  const std::string name =
      module.symbols ? module.symbols->variable_at(address - file->start + module.first_address) : "";
  return name.empty() ? unnamed : name;
}

}  // namespace allocswap::census
