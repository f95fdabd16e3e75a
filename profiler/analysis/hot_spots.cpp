#include "profiler/analysis/hot_spots.h"

#include <algorithm>
#include <map>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/container/inlined_vector.h>

#include "profiler/analysis/names.h"
#include "profiler/analysis/own_code.h"

namespace allocswap {
namespace {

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

}  // namespace

struct Step {
  uint32_t name;
  const SourceLine* line;
  const Location* location;
  bool is_wrapper;

  [[nodiscard]] bool is_interpreted() const { return location->module == 0 && !line->file.empty(); }
};

// Shortens each name once, and only when it is needed: that is most of the cost of a report.
class Steps {
 public:
  explicit Steps(const Profile& profile)
      : profile_(profile),
        unnamed_wrappers_(find_unnamed_wrappers(profile)),
        steps_(profile.locations.size()),
        scripts_(short_script_names(profile)) {
    for (const ModuleFile& module : profile.modules) users_modules_.push_back(is_users_module(module.path));
    for (const Location& location : profile.locations) {
      const SourceLine& line = location.lines[0];
      users_scripts_.push_back(
          location.module == 0 &&
          (line.file.empty() ? is_users_generated_code(line.function) : is_users_script(line.file)));
    }
  }

  // The location's functions, from the innermost out.
  const std::vector<Step>& at(uint32_t index) {
    const Location& location = profile_.locations[index];
    if (!steps_[index].empty()) return steps_[index];
    const bool in_runtime = is_runtime_library(profile_.modules[location.module].path);
    for (const SourceLine& line : location.lines) {
      // Scripts have many functions of one name.
      if (location.module == 0 && scripts_.contains(line.file)) {
        steps_[index].push_back(
            {number_of(cat(line.function, " (", scripts_.at(line.file), ")")), &line, &location, false});
        continue;
      }
      const auto [known, is_new] = by_function_.try_emplace(line.function);
      if (is_new) {
        const bool is_symbol = location.named && location.module != 0;
        std::string name = is_symbol ? short_name(line.function) : line.function;
        const bool is_wrapper =
            is_symbol ? is_allocation_wrapper(line.function, name) : unnamed_wrappers_.contains(name);
        known->second = {number_of(std::move(name)), is_wrapper};
      }
      const bool in_library = contains(line.file, "/include/c++/") || line.file.starts_with("/rustc/");
      steps_[index].push_back(
          {known->second.first, &line, &location, in_runtime || in_library || known->second.second});
    }
    return steps_[index];
  }

  // The first steps that are no wrappers. If all are, as in the runtime's own start-up, the innermost.
  using Blamed = absl::InlinedVector<const Step*, 1>;
  Blamed blame(const Profile::Site& site, size_t most, const Step* first = nullptr) {
    Blamed blamed;
    for (size_t level = 0; level < site.stack.size() && blamed.size() < most; ++level) {
      for (const Step& step : at(site.stack[level])) {
        const bool is_code =
            names[step.name] != "_start" && (!blamed.empty() || names[step.name] != kCutName);
        if (&step == first) first = nullptr;
        if (first == nullptr && !step.is_wrapper && is_code && blamed.size() < most) blamed.push_back(&step);
      }
    }
    if (blamed.empty()) blamed.push_back(&at(site.stack[0]).back());
    return blamed;
  }

  // The nearest that is the user's, and has a name. A line of a script goes before native code, which is then
  // seldom the user's.
  const Step* own_step(const Profile::Site& site) {
    for (const uint32_t index : site.stack) {
      if (users_scripts_[index]) return at(index).data();
    }
    for (const uint32_t index : site.stack) {
      const Location& location = profile_.locations[index];
      if (location.module == 0 || !users_modules_[location.module]) continue;
      for (const Step& step : at(index)) {
        if (!step.is_wrapper && is_users_source(step.line->file))
          return location.named && names[step.name] != "_start" ? &step : nullptr;
      }
    }
    return nullptr;
  }

  [[nodiscard]] std::string_view file_of(const Step& step) const {
    const auto script = scripts_.find(step.line->file);
    return script != scripts_.end() ? script->second : base_name(step.line->file);
  }

  Strings names;

 private:
  uint32_t number_of(std::string name) {
    const auto [number, is_first] = numbers_.try_emplace(name, names.size());
    if (is_first) names.push_back(std::move(name));
    return number->second;
  }

  const Profile& profile_;
  absl::flat_hash_set<std::string_view> unnamed_wrappers_;
  std::vector<std::vector<Step>> steps_;
  std::map<std::string_view, std::string_view> scripts_;
  std::vector<bool> users_modules_, users_scripts_;  // The second is by location.
  absl::flat_hash_map<std::string, uint32_t> numbers_;
  absl::flat_hash_map<std::string_view, std::pair<uint32_t, bool>> by_function_;
};

namespace {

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

using WeighedStacks = std::vector<std::pair<Steps::Blamed, double>>;

Callers callers_in(WeighedStacks stacks, const Strings& names) {
  constexpr size_t kMostShares = 4;
  constexpr double kLeastShare = 0.05;
  double total = 0;
  for (const auto& [steps, amount] : stacks) total += amount;
  Callers callers;
  for (size_t level = 1; total != 0; ++level) {
    std::map<uint32_t, double> by_name;
    for (const auto& [steps, amount] : stacks) {
      if (level < steps.size()) by_name[steps[level]->name] += amount / total;
    }
    std::vector<std::pair<uint32_t, double>> shares(by_name.begin(), by_name.end());
    std::erase_if(shares, [](const auto& caller) { return caller.second < kLeastShare; });
    std::stable_sort(shares.begin(), shares.end(),
                     [](const auto& left, const auto& right) { return left.second > right.second; });
    if (shares.empty()) break;
    if (callers.fork.empty() && by_name.size() > 1 && shares[0].second < 1 - kLeastShare) {
      callers.common = callers.names.size();
      for (const auto& [name, share] : std::span(shares).first(std::min(kMostShares, shares.size())))
        callers.fork.push_back({names[name], share});
    }
    if (shares[0].second <= 0.5) break;
    callers.names.push_back(names[shares[0].first]);
    std::erase_if(stacks, [&](const auto& stack) {
      return level >= stack.first.size() || stack.first[level]->name != shares[0].first;
    });
  }
  return callers;
}

}  // namespace

HotSpots::HotSpots(const Profile& profile, const std::vector<Profile::Site>& sites, bool by_name)
    : sites_(&sites), steps_(std::make_shared<Steps>(profile)) {
  absl::flat_hash_map<std::tuple<uint32_t, std::string, uint32_t, std::string>, size_t> by_place;
  absl::flat_hash_map<std::pair<const Step*, const Step*>, size_t> by_steps;
  const auto function_of = [&](const Step& step) {
    return step.is_interpreted() ? step.line->function : steps_->names[step.name];
  };
  const auto place_of = [&](const Step& step) -> std::string {
    if (!step.line->file.empty())
      return cat(steps_->file_of(step), by_name || step.line->line == 0 ? "" : cat(":", step.line->line));
    return step.location->named && !by_name
               ? std::string(base_name(profile.modules[step.location->module].path))
               : "";
  };
  const auto entry_for = [&](const Step& step, const Step& own) {
    const auto [known, is_new] = by_place.try_emplace(
        std::tuple(step.name, by_name ? "" : place_of(step), own.name, by_name ? "" : place_of(own)),
        spots_.size());
    if (!is_new) return known->second;
    spots_.push_back({.function = function_of(step),
                      .place = place_of(step),
                      .module = profile.modules[step.location->module].path,
                      .named = step.location->named});
    if (&own != &step) spots_.back().own = {function_of(own), place_of(own)};
    return known->second;
  };
  for (const Profile::Site& site : sites) {
    const Step *blamed = steps_->blame(site, 1)[0], *own = steps_->own_step(site);
    const auto [known, is_new] = by_steps.try_emplace(std::pair(blamed, own), 0);
    if (is_new) known->second = entry_for(*blamed, own != nullptr ? *own : *blamed);
    HotSpot& spot = spots_[known->second];
    (site.is_base ? spot.before : spot.figures) += site.figures;
    spot.members.push_back(&site - sites.data());
  }
  if (&sites != &profile.sites) return;  // Only the heap is sampled.
  const SiteFigures total = profile.total(), total_before = profile.total(true);
  const Estimate peak = profile.summed_peaks(), leaked = profile.leaked();
  for (HotSpot& spot : spots_) {
    narrow_by_total(spot.figures.peak, total.peak, peak);
    narrow_by_total(spot.figures.leaked, total.leaked, leaked);
    widen_for_few_samples(spot.figures, total);
    widen_for_few_samples(spot.before, total_before);
  }
}

HotSpot HotSpots::with_callers(HotSpot spot,
                               const std::function<double(const Profile::Site&)>& amount_of) const {
  constexpr size_t kMostCallers = 12;
  WeighedStacks stacks, own_stacks;
  for (const uint32_t member : spot.members) {
    const Profile::Site& site = (*sites_)[member];
    const double amount = amount_of(site);
    if (amount == 0) continue;
    stacks.emplace_back(steps_->blame(site, 1 + kMostCallers), amount);
    if (spot.own)
      own_stacks.emplace_back(steps_->blame(site, 1 + kMostCallers, steps_->own_step(site)), amount);
  }
  spot.callers = callers_in(std::move(stacks), steps_->names);
  if (spot.own) spot.own->callers = callers_in(std::move(own_stacks), steps_->names);
  return spot;
}

std::vector<HotSpot> HotSpots::ranked(const SiteMetric& metric, size_t most) const {
  std::vector<const HotSpot*> order;
  order.reserve(spots_.size());
  for (const HotSpot& spot : spots_) order.push_back(&spot);
  std::stable_sort(order.begin(), order.end(), [&](const HotSpot* left, const HotSpot* right) {
    return left->change(metric).value > right->change(metric).value;
  });
  std::vector<HotSpot> spots;
  for (const HotSpot* spot : std::span(order).first(std::min(most, order.size()))) {
    // One that has none of this figure, or no change in it, goes by its calls.
    const bool has_change = std::abs(spot->change(metric).value) >= 0.5;
    spots.push_back(with_callers(*spot, [&](const Profile::Site& site) {
      return has_change ? (site.is_base ? -1 : 1) * (site.figures.*metric.figure).value
                        : site.figures.allocations.value;
    }));
  }
  return spots;
}

NamedStacks name_stacks(const Profile& profile) {
  NamedStacks named;
  Steps steps(profile);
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
      named.files.resize(steps.names.size());
      const std::string& file = step.line->file;
      named.files[step.name].emplace(
          base_name(file.empty() ? profile.modules[step.location->module].path : file));
    }
  }
  named.names = std::move(steps.names);
  return named;
}

}  // namespace allocswap
