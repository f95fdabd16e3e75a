#include "launcher/system/loaded_files.h"

#include <absl/strings/str_format.h>
#include <absl/strings/strip.h>

#include "launcher/system/memory_map.h"
#include "launcher/system/process_tree.h"

namespace allocswap {

bool LoadedFile::is_libc() const {
  return base_name(path) == "libc.so.6" || base_name(path).starts_with("libc-2.");
}

std::vector<LoadedFile> read_loaded_files(pid_t pid) {
  const std::string folder = folder_in_proc(pid), program = read_link(folder + "/exe");
  const std::vector<Mapping> map = read_address_space(pid);
  std::vector<LoadedFile> files;
  for (auto first = map.begin(), last = first; first != map.end(); first = last) {
    last = std::find_if(first + 1, map.end(), [&](const Mapping& mapping) {
      return mapping.name != first->name || mapping.file_offset == 0;
    });
    if (!first->is_file() || first->file_offset != 0 ||
        std::none_of(first, last, [](const Mapping& mapping) { return mapping.is_executable; }))
      continue;
    absl::string_view path = first->name;
    const bool is_deleted = absl::ConsumeSuffix(&path, " (deleted)");
    LoadedFile file{std::string(path), first->start, last[-1].end, first->name == program, is_deleted};
    // The last is for a process that has changed its root since.
    for (const std::string& source :
         {file.is_program ? folder + "/exe" : "",
          absl::StrFormat("%s/map_files/%x-%x", folder, first->start, first->end),
          is_deleted ? "" : cat(folder, "/root", file.path), is_deleted ? "" : file.path}) {
      if (file.source.empty() && access(source.c_str(), R_OK) == 0) file.source = source;
    }
    files.push_back(std::move(file));
  }
  return files;
}

}  // namespace allocswap
