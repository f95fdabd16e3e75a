#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>

#include "profiler/analysis/debug_files.h"
#include "profiler/analysis/perf_map.h"
#include "profiler/format/profile.h"
#include "support/file.h"

namespace allocswap {

class ModuleSymbols;

// Gives a profile its names. It keeps what it has read, so a second profile is quick.
class Symbolizer {
 public:
  explicit Symbolizer(Strings debug_folders = {});
  Symbolizer(const Symbolizer&) = delete;
  Symbolizer& operator=(const Symbolizer&) = delete;
  ~Symbolizer();

  // Opens the files that a running program uses, so that they can be read even if they are replaced or
  // removed.
  void hold_files(const Snapshot& snapshot);
  [[nodiscard]] bool has_new_files() const { return !new_files_.empty(); }
  // Work for another thread, which frugally reads the symbols of the files that were held since the last
  // such. Until it is done, names may not be asked for.
  std::function<void()> reader_of_new_files();
  // Replaces only what it knows better. It looks at locations that have a name but no line only if asked to.
  void add_names(Profile& profile, bool seeks_lines = false);
  Profile make_profile(Snapshot snapshot, RunSummary summary);
  [[nodiscard]] const PerfMaps& perf_maps() const { return perf_maps_; }
  // While it is frugal, it reads only tables of symbols. DWARF can take any amount of memory, and a server of
  // debug files any time.
  void be_frugal(bool is_frugal);

 private:
  struct Module {
    Descriptor code;
    bool is_ambiguous = false;  // It has no build id, and different files ran under its path.
    std::unique_ptr<ModuleSymbols> symbols;
  };

  Module& hold(const ModuleFile& file);
  ModuleSymbols& open(const ModuleFile& file);

  DebugFiles debug_files_;
  std::map<std::string, Module> modules_;
  PerfMaps perf_maps_;
  std::set<uint64_t> sightings_;
  std::vector<ModuleFile> new_files_;
  bool is_frugal_ = false;
};

}  // namespace allocswap
