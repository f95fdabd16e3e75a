// Names the variables of a running process. It keeps the symbols that it has read.
#pragma once

#include <map>
#include <memory>

#include "launcher/system/loaded_files.h"
#include "profiler/analysis/debug_files.h"
#include "profiler/analysis/module_symbols.h"

namespace allocswap::census {

// For a variable with no name of its own.
std::string static_data_of(std::string_view path);

class GlobalNames {
 public:
  explicit GlobalNames(Strings debug_folders = {});

  // `path` is the mapped file whose data is at `address`, and `files` are the process's.
  std::string name_at(uint64_t address, std::string_view path, const std::vector<LoadedFile>& files);

 private:
  struct Module {
    uint64_t first_address = 0;
    std::unique_ptr<ModuleSymbols> symbols;
  };

  DebugFiles debug_files_;
  std::map<std::pair<dev_t, ino_t>, Module> modules_;
};

}  // namespace allocswap::census
