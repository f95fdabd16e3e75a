#include "profiler/analysis/module_symbols.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdlib>

#include <absl/strings/str_format.h>

#include "profiler/analysis/names.h"
#include "support/file.h"

namespace allocswap {
namespace {

bool has_debuginfod() {
  const char* servers = std::getenv("DEBUGINFOD_URLS");
  return servers != nullptr && *servers != '\0';
}

template <typename Range>
const Range* covering(const std::vector<Range>& ranges, uint64_t address) {
  const auto after = std::partition_point(ranges.begin(), ranges.end(),
                                          [&](const Range& range) { return range.start <= address; });
  return after != ranges.begin() && address - after[-1].start < after[-1].size ? &after[-1] : nullptr;
}

}  // namespace

ModuleSymbols::ModuleSymbols(ModuleFile file, Strings debug_folders)
    : file_(std::move(file)), debug_folders_(std::move(debug_folders)) {
  callbacks_.find_elf = dwfl_build_id_find_elf;
  callbacks_.find_debuginfo = find_debug_file;
  if (open(file_.path)) {
    functions_ = read_function_ranges(file_.path);
  } else if (!open(local_debug_file().value_or(""))) {
    return;
  }
  read_symbols();
  // The runtime's frames are looked through, and unpacking its DWARF would take longer than all else.
  Dwarf_Addr bias = 0;
  Dwarf* dwarf = is_runtime_library(file_.path) ? nullptr : dwfl_module_getdwarf(module_, &bias);
  if (dwarf != nullptr) source_lines_.emplace(dwarf);
}

bool ModuleSymbols::open(const std::string& path) {
  session_.reset(dwfl_begin(&callbacks_));
  module_ =
      is_regular_file(path) ? dwfl_report_elf(session_.get(), "module", path.c_str(), -1, 0, true) : nullptr;
  dwfl_report_end(session_.get(), nullptr, nullptr);
  if (module_ == nullptr) return false;
  void** user_data = nullptr;
  dwfl_module_info(module_, &user_data, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
  *user_data = this;
  const unsigned char* id = nullptr;
  GElf_Addr address = 0;
  const auto size = static_cast<size_t>(std::clamp(dwfl_module_build_id(module_, &id, &address), 0, 32));
  return hexadecimal({reinterpret_cast<const char*>(id), size}) == file_.build_id;
}

std::optional<std::string> ModuleSymbols::local_debug_file() const {
  const std::string& id = file_.build_id;
  if (id.size() < 4) return std::nullopt;
  for (const std::string& folder : debug_folders_) {
    const std::string path = cat(folder, "/.build-id/", id.substr(0, 2), "/", id.substr(2), ".debug");
    if (is_regular_file(path)) return path;
  }
  return std::nullopt;
}

// libdw's own search ends by loading the debuginfod client and libcurl, even with no server set.
// That costs more than a report, so it runs only when it can find something.
int ModuleSymbols::find_debug_file(Dwfl_Module* module, void** self, const char* name, Dwarf_Addr base,
                                   const char* path, const char* link, GElf_Word checksum,
                                   char** found_path) {
  const auto& symbols = *static_cast<ModuleSymbols*>(*self);
  const bool wants_shared_part =
      link != nullptr && checksum == 0;  // dwz's file, which libdw finds by itself.
  if (const auto local = symbols.local_debug_file(); local && !wants_shared_part) {
    *found_path = strdup(local->c_str());
    return ::open(*found_path, O_RDONLY | O_CLOEXEC);
  }
  const std::string folder = directory_of(real_path(symbols.file_.path).value_or(symbols.file_.path));
  const std::string wanted = link != nullptr ? link : cat(base_name(symbols.file_.path), ".debug");
  const Strings places{cat(folder, "/", wanted), cat(folder, "/.debug/", wanted),
                       cat("/usr/lib/debug", folder, "/", wanted)};
  if (!has_debuginfod() && std::none_of(places.begin(), places.end(), is_regular_file)) return -1;
  return dwfl_standard_find_debuginfo(module, self, name, base, path, link, checksum, found_path);
}

void ModuleSymbols::read_symbols() {
  for (int index = 1, count = dwfl_module_getsymtab(module_); index < count; ++index) {
    GElf_Sym symbol;
    GElf_Addr address = 0;
    const char* name = dwfl_module_getsym_info(module_, index, &symbol, &address, nullptr, nullptr, nullptr);
    if (name != nullptr && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size > 0) {
      symbols_.push_back({address, symbol.st_size, name});
    }
  }
  // Among aliases, the shortest name is usually the public one. It sorts last, where lookups land.
  std::sort(symbols_.begin(), symbols_.end(), [](const Symbol& left, const Symbol& right) {
    return left.start != right.start ? left.start < right.start
                                     : std::strlen(left.name) > std::strlen(right.name);
  });
}

Location ModuleSymbols::locate(uint64_t return_address) {
  const uint64_t address = return_address - 1;  // Within the call.
  Location location;
  location.offset = return_address;
  if (source_lines_) location.lines = source_lines_->at(address);
  if (location.lines.empty()) location.lines.emplace_back();
  std::string& outermost = location.lines.back().function;
  const FunctionRange* function = covering(functions_, address);
  if (function != nullptr) location.function_size = function->size;
  if (const Symbol* symbol = covering(symbols_, address)) {
    const std::string_view name = symbol->name;
    // Without a version, or the suffix of a compiler's copy such as ".part.0".
    outermost =
        demangle(std::string(name.substr(0, name.find_first_of(name.starts_with("_ZN") ? "@" : "@.", 1))));
  }
  location.named = !outermost.empty();
  if (!location.named) {
    outermost =
        cat(base_name(file_.path), absl::StrFormat("+0x%x", function != nullptr ? function->start : address));
  }
  std::erase_if(location.lines, [](const SourceLine& line) { return line.function.empty(); });
  return location;
}

}  // namespace allocswap
