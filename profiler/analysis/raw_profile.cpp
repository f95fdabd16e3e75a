#include "profiler/analysis/raw_profile.h"

#include <algorithm>

#include <absl/container/flat_hash_map.h>

#include "profiler/analysis/names.h"
#include "profiler/analysis/runtimes.h"

namespace allocswap {
namespace {

// Gives each file and each address one index, however many processes met it.
class ProfileBuilder {
 public:
  ProfileBuilder(const Snapshot& snapshot, const PerfMaps& perf_maps, Profile& profile)
      : snapshot_(snapshot), perf_maps_(perf_maps), profile_(profile) {
    profile_.modules.emplace_back();  // For code in no file.
  }

  void add(Snapshot::Site& site) {
    stack_.clear();
    for (const recording::Frame frame : site.frames) {
      const uint32_t location = (frame & recording::kGenerated) != 0
                                    ? generated(site.process, frame & ~recording::kGenerated)
                                : (frame & recording::kInterpreted) != 0 ? interpreted(frame)
                                                                         : in_file(frame);
      const bool repeats = !stack_.empty() && location == stack_.back() && location == unnamed_code_;
      // The loader's first function has no rule, and is a root all the same.
      const bool ends_in_loader =
          frame == recording::kCutFrame && !stack_.empty() &&
          contains(profile_.modules[profile_.locations[stack_.back()].module].path, "/ld-linux");
      if (location != kOurs && !repeats && !ends_in_loader) stack_.push_back(location);
    }
    if (stack_.empty())
      stack_.push_back(called(site.frames.empty() ? "[overflow: the recording was full]" : kCutName));
    // An interpreter's object is held by others in its pools, which a census cannot follow. Any way to it
    // from a global is a stray one.
    const uint32_t holder = profile_.locations[stack_[0]].is_interpreted() ? 0 : site.holder;
    (site.mapping_owner != 0 ? profile_.mappings : profile_.sites)
        .push_back({site.process, stack_, std::move(site.figures), holder});
  }

  // Its offset comes from its name, so that it is the same in each profile of a run.
  uint32_t called(std::string_view name, const std::string& file = "", int line = 0) {
    const std::string key = file.empty() ? std::string(name) : cat(name, "\n", file, "\n", line);
    const auto [known, is_new] = by_name_.try_emplace(key, profile_.locations.size());
    if (is_new)
      profile_.locations.push_back({0,
                                    recording::make_frame(0, std::hash<std::string>()(key)),
                                    0,
                                    true,
                                    {{std::string(name), file, line}}});
    return known->second;
  }

  [[nodiscard]] bool has_read_perf_map() const { return has_read_perf_map_; }

 private:
  static constexpr uint32_t kOurs = UINT32_MAX;

  // A forked child has its parent's code, but may have no map of its own.
  uint32_t generated(size_t index, uint64_t address) {
    for (; index != SIZE_MAX; index = snapshot_.images[index].forked_from) {
      const int pid = snapshot_.processes[index].pid;
      if (!maps_.contains(pid)) maps_.emplace(pid, perf_maps_.read(pid, profile_.summary.start_time));
      if (const std::string* name = maps_.at(pid).name_at(address - 1))
        return has_read_perf_map_ = true, called(*name);
    }
    return unnamed_code_ = called("[code in no file]");
  }

  uint32_t interpreted(recording::Frame frame) {
    const auto [known, is_new] = by_frame_.try_emplace(frame, kOurs);
    if (!is_new) return known->second;
    const auto line = snapshot_.lines.find(frame);
    if (line == snapshot_.lines.end()) return known->second = called(kCutName);
    return known->second = called(line->second.function, line->second.file, line->second.line);
  }

  uint32_t in_file(recording::Frame frame) {
    const auto [known, is_new] = by_frame_.try_emplace(frame, kOurs);
    if (!is_new) return known->second;
    const size_t index = (frame >> recording::kFrameOffsetBits) - 1;
    if (index >= snapshot_.modules.size()) return known->second = called(kCutName);
    const ModuleFile& file = snapshot_.modules[index];
    if (recording::is_own_library(file.path)) return kOurs;
    const auto [module, is_new_file] =
        by_file_.try_emplace(cat(file.build_id, file.path), profile_.modules.size());
    if (is_new_file) profile_.modules.push_back(file);
    const uint64_t offset = recording::make_frame(0, frame);
    const auto [same, is_first] =
        by_offset_.try_emplace(std::pair(module->second, offset), profile_.locations.size());
    if (is_first)
      profile_.locations.push_back(
          {module->second, offset, 0, false, {{name_by_offset(file.path, offset - 1), "", 0}}});
    return known->second = same->second;
  }

  const Snapshot& snapshot_;
  const PerfMaps& perf_maps_;
  Profile& profile_;
  std::vector<uint32_t> stack_;
  uint32_t unnamed_code_ = kOurs;
  bool has_read_perf_map_ = false;
  std::map<int, PerfMap> maps_;
  absl::flat_hash_map<recording::Frame, uint32_t> by_frame_;
  absl::flat_hash_map<std::string, size_t> by_file_;
  absl::flat_hash_map<std::pair<size_t, uint64_t>, uint32_t> by_offset_;
  absl::flat_hash_map<std::string, uint32_t> by_name_;
};

void sort_and_merge(std::vector<Profile::Site>& sites) {
  std::sort(sites.begin(), sites.end(), [](const Profile::Site& left, const Profile::Site& right) {
    if (left.process != right.process) return left.process < right.process;
    return std::lexicographical_compare(left.stack.rbegin(), left.stack.rend(), right.stack.rbegin(),
                                        right.stack.rend());
  });
  size_t kept = 0;
  for (size_t index = 1; index < sites.size(); ++index) {
    if (sites[index].process == sites[kept].process && sites[index].stack == sites[kept].stack) {
      if (sites[index].figures.census.examined > sites[kept].figures.census.examined)
        sites[kept].holder = sites[index].holder;
      sites[kept].figures += sites[index].figures;
    } else if (++kept != index) {
      sites[kept] = std::move(sites[index]);
    }
  }
  sites.resize(std::min(kept + 1, sites.size()));
}

// A process's total is known far better than the sum of its samples. The difference is shared among the sites
// by their variance, which gives the least error. Returns what no site could be given.
double fit_to_total(std::span<Profile::Site> sites, Estimate SiteFigures::*figure, const Estimate& total) {
  Estimate sum;
  for (const Profile::Site& site : sites) sum += site.figures.*figure;
  if (sum.variance == 0)
    return total.value - sum.value > std::max(0.01 * total.value, 1024.0) ? total.value - sum.value : 0;
  for (Profile::Site& site : sites) {
    Estimate& part = site.figures.*figure;
    const double share = part.variance / sum.variance;
    // The difference may belong to a site that had no sample, so the error bar must reach back over it.
    const double change = share * (total.value - sum.value);
    part = {std::max(part.value + change, 0.0), part.variance * (1 - share) + share * share * total.variance +
                                                    std::pow(change / Estimate::kMarginInDeviations, 2)};
  }
  return 0;
}

void fit_to_totals(Profile& profile, ProfileBuilder& builder) {
  std::vector<Profile::Site> unplaced;
  for (auto first = profile.sites.begin(), end = first; first != profile.sites.end(); first = end) {
    end = std::find_if(first, profile.sites.end(),
                       [&](const Profile::Site& site) { return site.process != first->process; });
    ProcessSummary& process = profile.summary.processes[first->process];
    if (process.forked) {
      // Its own total also has the frees of what it inherited.
      process.live = {};
      std::for_each(first, end, [&](const Profile::Site& site) { process.live += site.figures.leaked; });
      process.peak.value = std::max(process.peak.value, process.count == 1 ? process.live.value : 0);
      continue;
    }
    const SiteFigures rest{
        .peak = {fit_to_total({first, end}, &SiteFigures::peak, process.peak), process.peak.variance},
        .leaked = {fit_to_total({first, end}, &SiteFigures::leaked, process.live), process.live.variance}};
    if (rest.peak.value + rest.leaked.value > 0)
      unplaced.push_back({first->process, {builder.called("[too few samples to say where]")}, rest});
  }
  profile.sites.insert(profile.sites.end(), unplaced.begin(), unplaced.end());
}

void note_nameless_runtime(Profile& profile) {
  for (const ModuleFile& module : profile.modules) {
    const Runtime* runtime = runtime_in(module.path);
    if (runtime == nullptr || runtime->options_for_names.empty()) continue;
    profile.summary.notes.push_back(cat("To see the names of ", runtime->name, "'s functions, start it with ",
                                        runtime->options_for_names));
    return;
  }
}

}  // namespace

Profile make_raw_profile(Snapshot snapshot, RunSummary summary, const PerfMaps& perf_maps) {
  Profile profile;
  profile.summary = std::move(summary);
  profile.exact = snapshot.mode == recording::Mode::kExact;
  profile.timeline = snapshot.timeline;
  profile.moments = snapshot.moments;
  profile.largest_file = snapshot.largest_file;
  profile.holders = snapshot.holders;
  profile.memory_limit = snapshot.memory_limit;
  profile.checks_leaks = snapshot.checks_leaks;
  // The two are read from the kernel at different times.
  double& peak = profile.summary.use.peak_resident_bytes;
  for (const MemorySample& moment : profile.moments) peak = std::max(peak, moment.resident());
  profile.sites.reserve(snapshot.sites.size() + profile.summary.processes.size());
  ProfileBuilder builder(snapshot, perf_maps, profile);
  for (Snapshot::Site& site : snapshot.sites) {
    if (site.figures.samples > 0 && site.process < profile.summary.processes.size()) builder.add(site);
    site.frames = std::vector<recording::Frame>();
  }
  if (!builder.has_read_perf_map()) note_nameless_runtime(profile);
  if (!snapshot.unknown_interpreter.empty())
    profile.summary.notes.push_back(cat("allocswap does not know this build of ",
                                        snapshot.unknown_interpreter,
                                        ", so only its native frames are shown."));
  sort_and_merge(profile.sites);
  sort_and_merge(profile.mappings);
  if (!profile.exact) fit_to_totals(profile, builder);
  for (Profile::Site& site : profile.sites) site.figures.keep_lost_within_live();
  return profile;
}

}  // namespace allocswap
