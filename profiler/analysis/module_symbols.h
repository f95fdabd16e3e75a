#pragma once

#include <elfutils/libdwfl.h>

#include <memory>
#include <optional>

#include "profiler/analysis/function_ranges.h"
#include "profiler/analysis/source_lines.h"

namespace allocswap {

// The names in one executable or library. A file whose build id has changed since is not used.
class ModuleSymbols {
 public:
  ModuleSymbols(ModuleFile file, Strings debug_folders);
  ModuleSymbols(const ModuleSymbols&) = delete;
  ModuleSymbols& operator=(const ModuleSymbols&) = delete;

  Location locate(uint64_t return_address);

 private:
  struct Symbol {
    uint64_t start, size;
    const char* name;
  };

  static int find_debug_file(Dwfl_Module* module, void** self, const char* name, Dwarf_Addr base,
                             const char* path, const char* link, GElf_Word checksum, char** found_path);
  [[nodiscard]] std::optional<std::string> local_debug_file() const;
  bool open(const std::string& path);
  void read_symbols();

  ModuleFile file_;
  Strings debug_folders_;
  Dwfl_Callbacks callbacks_{};
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_{nullptr, dwfl_end};
  Dwfl_Module* module_ = nullptr;
  std::vector<Symbol> symbols_;
  std::vector<FunctionRange> functions_;
  std::optional<SourceLines> source_lines_;
};

}  // namespace allocswap
