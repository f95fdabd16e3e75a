#include "profiler/analysis/hot_spots.h"

#include <algorithm>
#include <map>
#include <set>

#include "profiler/analysis/names.h"

namespace allocswap {
namespace {

struct Step {
  std::string name;
  const SourceLine* line;
  const Location* location;
  bool is_wrapper;
};

// In a stripped file a wrapper has no name to go by. It is short, and several functions call it.
std::set<std::string> find_unnamed_wrappers(const Profile& profile) {
  constexpr uint64_t kLongestWrapper = 200;
  std::map<std::string, std::set<std::string>> callers;
  for (const Profile::Site& site : profile.sites) {
    for (size_t level = 0; level < 3 && level + 1 < site.stack.size(); ++level) {
      const Location& location = profile.locations[site.stack[level]];
      if (location.named || location.function_size == 0 || location.function_size > kLongestWrapper) break;
      callers[location.lines.back().function].insert(
          profile.locations[site.stack[level + 1]].lines.back().function);
    }
  }
  std::set<std::string> wrappers;
  for (const auto& [function, its_callers] : callers) {
    if (its_callers.size() >= 3) wrappers.insert(function);
  }
  return wrappers;
}

// For each location, its functions from the innermost out.
std::vector<std::vector<Step>> steps_of(const Profile& profile) {
  const std::set<std::string> unnamed_wrappers = find_unnamed_wrappers(profile);
  std::vector<std::vector<Step>> steps;
  for (const Location& location : profile.locations) {
    const bool in_runtime = is_runtime_library(profile.modules[location.module].path);
    steps.emplace_back();
    for (const SourceLine& line : location.lines) {
      std::string name = location.named ? short_name(line.function) : line.function;
      const bool is_wrapper =
          in_runtime || contains(line.file, "/include/c++/") || line.file.starts_with("/rustc/") ||
          (location.named ? is_allocation_wrapper(line.function) : unnamed_wrappers.contains(name));
      steps.back().push_back({std::move(name), &line, &location, is_wrapper});
    }
  }
  return steps;
}

// The first steps that are no wrappers. If all are, as in the runtime's own start-up, the innermost.
std::vector<const Step*> blame(const Profile::Site& site, const std::vector<std::vector<Step>>& steps) {
  constexpr size_t kEnough = 4;
  std::vector<const Step*> blamed;
  for (size_t level = 0; level < site.stack.size() && blamed.size() < kEnough; ++level) {
    for (const Step& step : steps[site.stack[level]]) {
      if (!step.is_wrapper && step.name != "_start" && blamed.size() < kEnough) blamed.push_back(&step);
    }
  }
  if (blamed.empty()) blamed.push_back(&steps[site.stack[0]].back());
  return blamed;
}

}  // namespace

std::vector<HotSpot> find_hot_spots(const Profile& profile, const SiteMetric& metric, bool by_line) {
  const std::vector<std::vector<Step>> steps = steps_of(profile);
  std::vector<HotSpot> spots;
  std::vector<double> largest_stack;
  std::map<std::pair<std::string, std::string>, size_t> indexes;
  for (const Profile::Site& site : profile.sites) {
    const std::vector<const Step*> blamed = blame(site, steps);
    const Step& step = *blamed[0];
    const std::string& module = profile.modules[step.location->module].path;
    std::string place;
    if (!step.line->file.empty()) {
      place = cat(base_name(step.line->file), by_line ? cat(":", step.line->line) : "");
    } else if (step.location->named && by_line) {
      place = base_name(module);
    }
    const auto [known, is_new] = indexes.try_emplace({step.name, place}, spots.size());
    if (is_new) {
      spots.push_back({step.name, place, {}, module, step.location->named, {}});
      largest_stack.push_back(-1);
    }
    HotSpot& spot = spots[known->second];
    spot.figures += site.figures;
    if (const double amount = (site.figures.*metric.figure).value; amount > largest_stack[known->second]) {
      largest_stack[known->second] = amount;
      spot.callers.clear();
      for (size_t index = 1; index < blamed.size(); ++index) spot.callers.push_back(blamed[index]->name);
    }
  }
  std::stable_sort(spots.begin(), spots.end(), [&](const HotSpot& left, const HotSpot& right) {
    return (left.figures.*metric.figure).value > (right.figures.*metric.figure).value;
  });
  return spots;
}

NamedStacks name_stacks(const Profile& profile) {
  NamedStacks named;
  std::map<std::string, uint32_t> numbers;
  std::vector<std::vector<uint32_t>> functions_at;
  for (const std::vector<Step>& steps : steps_of(profile)) {
    functions_at.emplace_back();
    for (const Step& step : steps) {
      const auto [known, is_new] = numbers.try_emplace(step.name, named.names.size());
      if (is_new) named.names.push_back(step.name);
      functions_at.back().push_back(known->second);
    }
  }
  std::map<std::vector<uint32_t>, SiteFigures> sums;
  for (const Profile::Site& site : profile.sites) {
    std::vector<uint32_t> functions;
    for (const uint32_t location : site.stack) {
      functions.insert(functions.end(), functions_at[location].begin(), functions_at[location].end());
    }
    std::reverse(functions.begin(), functions.end());
    sums[functions] += site.figures;
  }
  for (const auto& [functions, figures] : sums) named.stacks.push_back({functions, figures});
  return named;
}

}  // namespace allocswap
