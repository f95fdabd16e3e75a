#pragma once

#include <map>
#include <memory>

#include "profiler/analysis/profile.h"

namespace allocswap {

class ModuleSymbols;

// Gives a recording its names. It keeps what it has read, so a second profile is quick.
class Symbolizer {
 public:
  // Separate debug files are looked for in `debug_folders`, and then in the usual places.
  explicit Symbolizer(Strings debug_folders = {});
  Symbolizer(const Symbolizer&) = delete;
  Symbolizer& operator=(const Symbolizer&) = delete;
  ~Symbolizer();

  Profile make_profile(const Snapshot& snapshot, RunSummary summary);

 private:
  Strings debug_folders_;
  std::map<std::string, std::unique_ptr<ModuleSymbols>> modules_;
};

}  // namespace allocswap
