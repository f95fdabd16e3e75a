#include "profiler/analysis/symbolizer.h"

#include <functional>

#include <absl/container/flat_hash_map.h>

#include "profiler/analysis/module_symbols.h"
#include "profiler/recording/layout.h"

namespace allocswap {
namespace {

// Gives each file and each address one index, however many processes met it.
class ProfileBuilder {
 public:
  using SymbolsFor = std::function<ModuleSymbols&(const ModuleFile&)>;

  ProfileBuilder(const Snapshot& snapshot, Profile& profile, SymbolsFor symbols_for)
      : snapshot_(snapshot), profile_(profile), symbols_for_(std::move(symbols_for)) {
    profile_.modules.emplace_back();
  }

  void add(const Snapshot::Site& site) {
    std::vector<uint32_t> stack;
    for (const recording::Frame frame : site.frames) {
      const size_t module = module_index(frame >> recording::kFrameOffsetBits);
      if (recording::is_own_library(profile_.modules[module].path)) continue;
      stack.push_back(location_index(module, module == 0 ? kUnknown : recording::make_frame(0, frame)));
    }
    if (stack.empty()) stack.push_back(location_index(0, site.frames.empty() ? kOverflow : kUnknown));
    const auto [known, is_new] = sites_.try_emplace(std::pair(site.process, stack), profile_.sites.size());
    if (is_new) profile_.sites.push_back({site.process, std::move(stack), {}});
    profile_.sites[known->second].figures += site.figures;
  }

 private:
  static constexpr uint64_t kUnknown = 0, kOverflow = 1;  // Offsets in module 0, which is no file.

  size_t module_index(uint32_t id) {
    const auto [known, is_new] = modules_by_id_.try_emplace(id, 0);
    if (const auto file = is_new ? snapshot_.modules.find(id) : snapshot_.modules.end();
        file != snapshot_.modules.end()) {
      const auto [same, is_first] = modules_by_file_.try_emplace(
          cat(file->second.build_id, file->second.path), profile_.modules.size());
      if (is_first) profile_.modules.push_back(file->second);
      known->second = same->second;
    }
    return known->second;
  }

  uint32_t location_index(size_t module, uint64_t offset) {
    const auto [known, is_new] = locations_.try_emplace(std::pair(module, offset), profile_.locations.size());
    if (is_new && module == 0) {
      const char* name = offset == kOverflow ? "[overflow: the recording was full]" : "[code in no file]";
      profile_.locations.push_back({0, offset, 0, true, {{name, "", 0}}});
    } else if (is_new) {
      profile_.locations.push_back(symbols_for_(profile_.modules[module]).locate(offset));
      profile_.locations.back().module = module;
    }
    return known->second;
  }

  const Snapshot& snapshot_;
  Profile& profile_;
  SymbolsFor symbols_for_;
  absl::flat_hash_map<uint32_t, size_t> modules_by_id_;
  absl::flat_hash_map<std::string, size_t> modules_by_file_;
  absl::flat_hash_map<std::pair<size_t, uint64_t>, uint32_t> locations_;
  absl::flat_hash_map<std::pair<size_t, std::vector<uint32_t>>, size_t> sites_;
};

}  // namespace

Symbolizer::Symbolizer(Strings debug_folders) : debug_folders_(std::move(debug_folders)) {
  debug_folders_.emplace_back("/usr/lib/debug");
}

Symbolizer::~Symbolizer() = default;

Profile Symbolizer::make_profile(const Snapshot& snapshot, RunSummary summary) {
  Profile profile;
  profile.summary = std::move(summary);
  profile.exact = snapshot.mode == recording::Mode::kExact;
  profile.timeline = snapshot.timeline;
  ProfileBuilder builder(snapshot, profile, [this](const ModuleFile& file) -> ModuleSymbols& {
    std::unique_ptr<ModuleSymbols>& symbols = modules_[cat(file.build_id, file.path)];
    if (!symbols) symbols = std::make_unique<ModuleSymbols>(file, debug_folders_);
    return *symbols;
  });
  for (const Snapshot::Site& site : snapshot.sites) {
    if (site.figures.samples > 0) builder.add(site);
  }
  return profile;
}

}  // namespace allocswap
