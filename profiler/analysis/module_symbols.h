#pragma once

#include <elfutils/libdwfl.h>

#include <memory>
#include <optional>

#include "profiler/analysis/debug_files.h"
#include "profiler/analysis/function_ranges.h"
#include "profiler/analysis/source_lines.h"
#include "support/file.h"

namespace allocswap {

// The names in one executable or library.
class ModuleSymbols {
 public:
  // `code` is the file that really ran, or no descriptor if that is gone. Then only a debug file can help.
  ModuleSymbols(ModuleFile file, const Descriptor& code, DebugFiles& debug_files);
  ModuleSymbols(const ModuleSymbols&) = delete;
  ModuleSymbols& operator=(const ModuleSymbols&) = delete;

  void read_functions();
  // Until then, a location has only its function.
  void read_lines();
  Location locate(uint64_t return_address);
  // Empty if it has no name.
  std::string variable_at(uint64_t address);

 private:
  struct Symbol {
    uint64_t start, size;
    const char* name;
  };

  static int find_debug_file(Dwfl_Module* module, void** self, const char* name, Dwarf_Addr base,
                             const char* path, const char* link, GElf_Word checksum, char** found_path);
  [[nodiscard]] std::vector<Symbol> read_symbols(int type) const;
  const std::string& name_of(const Symbol& symbol);

  ModuleFile file_;
  DebugFiles& debug_files_;
  MappedFile code_;
  FunctionRanges functions_{ElfView(code_.bytes())};
  Dwfl_Callbacks callbacks_{};
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_{nullptr, dwfl_end};
  Dwfl_Module* module_ = nullptr;
  std::optional<std::vector<Symbol>> symbols_, variables_;  // Read when first needed.
  std::map<const Symbol*, std::string> demangled_;
  std::optional<SourceLines> source_lines_;
  bool has_sought_lines_ = false;
};

}  // namespace allocswap
