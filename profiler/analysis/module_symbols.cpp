#include "profiler/analysis/module_symbols.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "profiler/analysis/names.h"
#include "support/file.h"

namespace allocswap {
namespace {

std::string path_of(const Descriptor& file) { return cat("/proc/self/fd/", file.get()); }

template <typename Range>
const Range* covering(const std::vector<Range>& ranges, uint64_t address) {
  const auto after = std::partition_point(ranges.begin(), ranges.end(),
                                          [&](const Range& range) { return range.start <= address; });
  return after != ranges.begin() && address - after[-1].start < after[-1].size ? &after[-1] : nullptr;
}

}  // namespace

ModuleSymbols::ModuleSymbols(ModuleFile file, const Descriptor& code, DebugFiles& debug_files)
    : file_(std::move(file)), debug_files_(debug_files), code_(AT_FDCWD, path_of(code).c_str()) {
  code_.close();
  const std::optional<std::string> path = code ? path_of(code) : debug_files.find(file_, "");
  if (!path) return;
  callbacks_.find_elf = dwfl_build_id_find_elf;
  callbacks_.find_debuginfo = find_debug_file;
  session_.reset(dwfl_begin(&callbacks_));
  module_ = dwfl_report_elf(session_.get(), "module", path->c_str(), -1, 0, true);
  dwfl_report_end(session_.get(), nullptr, nullptr);
  if (module_ == nullptr) return;
  void** user_data = nullptr;
  dwfl_module_info(module_, &user_data, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
  *user_data = this;
}

void ModuleSymbols::read_functions() {
  if (!symbols_) symbols_ = read_symbols(STT_FUNC);
}

// The runtime's frames are looked through, and unpacking its DWARF would take longer than all else.
void ModuleSymbols::read_lines() {
  if (module_ == nullptr || std::exchange(has_sought_lines_, true) || is_runtime_library(file_.path)) return;
  Dwarf_Addr bias = 0;
  if (Dwarf* dwarf = dwfl_module_getdwarf(module_, &bias)) source_lines_.emplace(dwarf);
}

int ModuleSymbols::find_debug_file(Dwfl_Module* module, void** self, const char* name, Dwarf_Addr base,
                                   const char* path, const char* link, GElf_Word checksum,
                                   char** found_path) {
  const auto& symbols = *static_cast<ModuleSymbols*>(*self);
  // libdw finds the file that dwz shares by itself. Its own search loads libcurl, so it runs only for a
  // server.
  if (link != nullptr && checksum == 0) {
    return symbols.debug_files_.asks_servers()
               ? dwfl_standard_find_debuginfo(module, self, name, base, path, link, checksum, found_path)
               : -1;
  }
  const auto found = symbols.debug_files_.find(symbols.file_, link != nullptr ? link : "");
  if (!found) return -1;
  *found_path = strdup(found->c_str());
  return open(*found_path, O_RDONLY | O_CLOEXEC);
}

std::vector<ModuleSymbols::Symbol> ModuleSymbols::read_symbols(int type) const {
  std::vector<Symbol> symbols;
  for (int index = 1, count = module_ != nullptr ? dwfl_module_getsymtab(module_) : 0; index < count;
       ++index) {
    GElf_Sym symbol;
    GElf_Addr address = 0;
    const char* name = dwfl_module_getsym_info(module_, index, &symbol, &address, nullptr, nullptr, nullptr);
    if (name != nullptr && GELF_ST_TYPE(symbol.st_info) == type && symbol.st_size > 0) {
      symbols.push_back({address, symbol.st_size, name});
    }
  }
  // Among aliases, the shortest name is usually the public one. It sorts last, where lookups land.
  std::sort(symbols.begin(), symbols.end(), [](const Symbol& left, const Symbol& right) {
    return left.start != right.start ? left.start < right.start
                                     : std::strlen(left.name) > std::strlen(right.name);
  });
  return symbols;
}

// Without a version, or the suffix of a compiler's copy such as ".part.0".
const std::string& ModuleSymbols::name_of(const Symbol& symbol) {
  const std::string_view name = symbol.name;
  const auto [known, is_new] = demangled_.try_emplace(&symbol);
  if (is_new)
    known->second =
        demangle(std::string(name.substr(0, name.find_first_of(name.starts_with("_ZN") ? "@" : "@.", 1))));
  return known->second;
}

std::string ModuleSymbols::variable_at(uint64_t address) {
  if (!variables_) variables_ = read_symbols(STT_OBJECT);
  const Symbol* symbol = covering(*variables_, address);
  return symbol != nullptr
             ? replace_all(replace_all(name_of(*symbol), "(anonymous namespace)::", ""), "[abi:cxx11]", "")
             : "";
}

Location ModuleSymbols::locate(uint64_t return_address) {
  const uint64_t address = return_address - 1;  // Within the call.
  Location location;
  location.offset = return_address;
  if (source_lines_) location.lines = source_lines_->at(address);
  if (location.lines.empty()) location.lines.emplace_back();
  std::string& outermost = location.lines.back().function;
  const std::optional<FunctionRange> function = functions_.around(address);
  if (function) location.function_size = function->size;
  read_functions();
  if (const Symbol* symbol = covering(*symbols_, address)) outermost = name_of(*symbol);
  location.named = !outermost.empty();
  if (!location.named) outermost = name_by_offset(file_.path, function ? function->start : address);
  std::erase_if(location.lines, [](const SourceLine& line) { return line.function.empty(); });
  return location;
}

}  // namespace allocswap
