#include "profiler/analysis/hot_spots.h"

#include <algorithm>
#include <map>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "profiler/analysis/names.h"

namespace allocswap {
namespace {

struct Step {
  uint32_t name;
  const SourceLine* line;
  const Location* location;
  bool is_wrapper;
};

// In a stripped file a wrapper has no name to go by. It is short, and several functions call it.
absl::flat_hash_set<std::string_view> find_unnamed_wrappers(const Profile& profile) {
  constexpr uint64_t kLongestWrapper = 200;
  constexpr size_t kFewestCallers = 3;
  absl::flat_hash_map<std::string_view, absl::flat_hash_set<std::string_view>> callers;
  absl::flat_hash_set<std::string_view> wrappers;
  for (const Profile::Site& site : profile.sites) {
    for (size_t level = 0; level < 3 && level + 1 < site.stack.size(); ++level) {
      const Location& location = profile.locations[site.stack[level]];
      if (location.named || location.function_size == 0 || location.function_size > kLongestWrapper) break;
      auto& its_callers = callers[location.lines.back().function];
      its_callers.insert(profile.locations[site.stack[level + 1]].lines.back().function);
      if (its_callers.size() == kFewestCallers) wrappers.insert(location.lines.back().function);
    }
  }
  return wrappers;
}

// Shortens each name once, and only when it is needed: that is most of the cost of a report.
class Steps {
 public:
  Steps(const Profile& profile, Strings& names)
      : profile_(profile),
        unnamed_wrappers_(find_unnamed_wrappers(profile)),
        steps_(profile.locations.size()),
        names_(names) {}

  // The location's functions, from the innermost out.
  const std::vector<Step>& at(uint32_t index) {
    const Location& location = profile_.locations[index];
    if (!steps_[index].empty()) return steps_[index];
    const bool in_runtime = is_runtime_library(profile_.modules[location.module].path);
    for (const SourceLine& line : location.lines) {
      const auto [known, is_new] = by_function_.try_emplace(line.function);
      if (is_new) {
        const bool is_symbol = location.named && location.module != 0;
        std::string name = is_symbol ? short_name(line.function) : line.function;
        const bool is_wrapper =
            is_symbol ? is_allocation_wrapper(line.function, name) : unnamed_wrappers_.contains(name);
        const auto [number, is_first] = numbers_.try_emplace(name, names_.size());
        if (is_first) names_.push_back(std::move(name));
        known->second = {number->second, is_wrapper};
      }
      const bool in_library = contains(line.file, "/include/c++/") || line.file.starts_with("/rustc/");
      steps_[index].push_back(
          {known->second.first, &line, &location, in_runtime || in_library || known->second.second});
    }
    return steps_[index];
  }

  // The first steps that are no wrappers. If all are, as in the runtime's own start-up, the innermost.
  std::array<const Step*, 4> blame(const Profile::Site& site) {
    std::array<const Step*, 4> blamed{};
    size_t count = 0;
    for (size_t level = 0; level < site.stack.size() && count < blamed.size(); ++level) {
      for (const Step& step : at(site.stack[level])) {
        const bool is_code = names_[step.name] != "_start" && (count > 0 || names_[step.name] != kCutName);
        if (!step.is_wrapper && is_code && count < blamed.size()) blamed[count++] = &step;
      }
    }
    if (count == 0) blamed[0] = &at(site.stack[0]).back();
    return blamed;
  }

 private:
  const Profile& profile_;
  absl::flat_hash_set<std::string_view> unnamed_wrappers_;
  std::vector<std::vector<Step>> steps_;
  Strings& names_;
  absl::flat_hash_map<std::string, uint32_t> numbers_;
  absl::flat_hash_map<std::string_view, std::pair<uint32_t, bool>> by_function_;
};

// A site is also the heap less all other sites, which says more of one that is most of the heap.
void narrow_by_total(Estimate& site, const Estimate& all_sites, const Estimate& heap) {
  if (site.value > all_sites.value / 2)
    site.variance =
        std::min(site.variance, heap.variance + std::max(all_sites.variance - site.variance, 0.0));
}

// An error bar from few samples is too short, and one from none is nothing. This allows for a sample or two
// that were missed by chance.
void widen_for_few_samples(SiteFigures& figures, const SiteFigures& total) {
  const auto of_one_sample = [](const Estimate& sum) { return sum.value > 0 ? sum.variance / sum.value : 0; };
  const SiteFigures& guide = figures.samples > 0 ? figures : total;
  const double bytes = of_one_sample(guide.bytes);
  const double calls = of_one_sample(guide.allocations);
  for (const SiteMetric& metric : kSiteMetrics) {
    const double missed = std::min(1.5 * (metric.is_bytes ? bytes : calls), (total.*metric.figure).value / 2);
    (figures.*metric.figure).variance += missed * missed;
  }
}

}  // namespace

HotSpots::HotSpots(const Profile& profile, const std::vector<Profile::Site>& sites, bool by_name) {
  Steps steps(profile, names_);
  absl::flat_hash_map<std::pair<uint32_t, std::string>, size_t> by_place;
  absl::flat_hash_map<const Step*, size_t> by_step;
  const auto entry_for = [&](const Step& step) {
    const std::string& module = profile.modules[step.location->module].path;
    std::string place;
    if (!step.line->file.empty()) {
      place = cat(base_name(step.line->file), by_name ? "" : cat(":", step.line->line));
    } else if (step.location->named && !by_name) {
      place = base_name(module);
    }
    const auto [known, is_new] =
        by_place.try_emplace(std::pair(step.name, by_name ? "" : place), entries_.size());
    if (is_new) entries_.push_back({{names_[step.name], place, {}, module, step.location->named, {}}});
    return known->second;
  };
  const size_t middle =
      moment_at(profile.moments, profile.moments.empty() ? 0 : profile.moments.back().seconds / 2);
  for (const Profile::Site& site : sites) {
    const std::array<const Step*, 4> blamed = steps.blame(site);
    const auto [known, is_new] = by_step.try_emplace(blamed[0], 0);
    if (is_new) known->second = entry_for(*blamed[0]);
    Entry& entry = entries_[known->second];
    (site.is_base ? entry.spot.before : entry.spot.figures) += site.figures;
    const auto challenge = [&](Leader& leader, double amount) {
      if (amount <= leader.amount) return;
      leader.amount = amount;
      std::transform(blamed.begin() + 1, blamed.end(), leader.callers.begin(),
                     [](const Step* step) { return step != nullptr ? step->name : 0; });
    };
    for (size_t metric = 0; metric < kSiteMetrics.size(); ++metric)
      challenge(entry.largest[metric], (site.figures.*kSiteMetrics[metric].figure).value);
    if (const std::vector<float>& history = site.figures.history; middle < history.size())
      challenge(entry.growing, *std::max_element(history.begin() + middle, history.end()) - history[middle]);
  }
  if (&sites != &profile.sites) return;  // Only the heap is sampled.
  const SiteFigures total = profile.total(), total_before = profile.total(true);
  const Estimate peak = profile.summed_peaks(), leaked = profile.leaked();
  for (Entry& entry : entries_) {
    narrow_by_total(entry.spot.figures.peak, total.peak, peak);
    narrow_by_total(entry.spot.figures.leaked, total.leaked, leaked);
    widen_for_few_samples(entry.spot.figures, total);
    widen_for_few_samples(entry.spot.before, total_before);
  }
}

Strings HotSpots::callers_of(const Leader& leader) const {
  Strings callers;
  for (const uint32_t name : leader.callers) {
    if (name != 0) callers.push_back(names_[name]);
  }
  return callers;
}

std::vector<HotSpot> HotSpots::ranked(const SiteMetric& metric, size_t most) const {
  std::vector<const Entry*> order;
  order.reserve(entries_.size());
  for (const Entry& entry : entries_) order.push_back(&entry);
  std::stable_sort(order.begin(), order.end(), [&](const Entry* left, const Entry* right) {
    return left->spot.change(metric).value > right->spot.change(metric).value;
  });
  std::vector<HotSpot> spots;
  for (const Entry* entry : std::span(order).first(std::min(most, order.size()))) {
    spots.push_back(entry->spot);
    spots.back().callers = callers_of(entry->largest.at(&metric - kSiteMetrics.data()));
    spots.back().growing_callers = callers_of(entry->growing);
  }
  return spots;
}

NamedStacks name_stacks(const Profile& profile) {
  NamedStacks named;
  Steps steps(profile, named.names);
  std::map<std::vector<uint32_t>, std::array<SiteFigures, 2>> sums;
  for (const Profile::Site& site : profile.sites) {
    std::vector<uint32_t> functions;
    for (const uint32_t location : site.stack) {
      for (const Step& step : steps.at(location)) functions.push_back(step.name);
    }
    std::reverse(functions.begin(), functions.end());
    sums[functions][site.is_base ? 1 : 0] += site.figures;
  }
  for (const auto& [functions, figures] : sums) named.stacks.push_back({functions, figures[0], figures[1]});
  for (uint32_t location = 0; location < profile.locations.size(); ++location) {
    for (const Step& step : steps.at(location)) {
      named.files.resize(named.names.size());
      const std::string& file = step.line->file;
      named.files[step.name].emplace(
          base_name(file.empty() ? profile.modules[step.location->module].path : file));
    }
  }
  return named;
}

}  // namespace allocswap
