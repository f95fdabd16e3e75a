#include "launcher/fleet/judgement.h"

#include <set>

#include "launcher/fleet/contrast.h"
#include "launcher/fleet/survival.h"
#include "launcher/measure/prices.h"

namespace allocswap::fleet {
namespace {

using namespace parameters;

// The first half of a life has its warming up. A start with few readings would only add noise.
std::optional<double> growth_of(const Fleet& fleet, const Start& start) {
  constexpr size_t kFewestReadings = 4;
  if (start.readings.size() < kFewestReadings) return std::nullopt;
  const Reading &middle = start.readings[(start.readings.size() - 1) / 2], &last = start.readings.back();
  return (last.bytes - middle.bytes) / ((last.window - middle.window) * fleet.window) * 3600;
}

Arm add_up(const Fleet& fleet, size_t index) {
  constexpr double kPointsOfACurve = 48;
  Arm arm;
  double cores = 0, work = 0, bytes = 0, readings = 0, oldest = 0;
  std::vector<double> growths;
  for (const Start& start : fleet.starts) oldest = std::max(oldest, start.last_seen - start.began);
  const double step = std::max(oldest / kPointsOfACurve, fleet.window);
  std::vector<std::pair<double, double>> by_age;  // Bytes, and how many readings.
  for (const Start& start : fleet.starts) {
    if (start.arm != index) continue;
    ++arm.starts;
    arm.foreign_starts += start.is_foreign ? 1 : 0;
    arm.ends += start.has_ended ? 1 : 0;
    arm.seconds += std::max(start.last_seen - std::max(start.began, fleet.origin), 1.0);
    if (const auto growth = growth_of(fleet, start)) growths.push_back(*growth);
    for (const Reading& reading : start.readings) {
      cores += reading.cores, work += reading.work, bytes += reading.bytes, ++readings;
      const auto place = static_cast<size_t>(std::min(fleet.age_at(start, reading) / step, kPointsOfACurve));
      by_age.resize(std::max(by_age.size(), place + 1));
      by_age[place].first += reading.bytes, ++by_age[place].second;
    }
  }
  arm.cpu.level = cores / work;
  arm.memory.level = bytes / readings;
  if (growths.size() >= 2) arm.growth = estimate_mean(growths);
  for (size_t place = 0; place < by_age.size(); ++place) {
    if (const auto [sum, count] = by_age[place]; count > 0)
      arm.bytes_by_age.emplace_back((static_cast<double>(place) + 0.5) * step, sum / count);
  }
  return arm;
}

size_t count_crossed_hosts(const Fleet& fleet) {
  std::vector<std::set<size_t>> arms(fleet.hosts);
  for (const Start& start : fleet.starts) {
    if (!start.readings.empty()) arms[start.host].insert(start.arm);
  }
  return std::count_if(arms.begin(), arms.end(), [](const auto& seen) { return seen.size() > 1; });
}

class Judge {
 public:
  Judge(const Fleet& fleet, const Goal& goal) : fleet_(fleet), goal_(goal) {}

  Judgement run() {
    for (size_t index = 0; index < fleet_.arms.size(); ++index) arms_.push_back(add_up(fleet_, index));
    add_gains(&Arm::cpu, &Reading::cores);
    add_gains(&Arm::memory, &Reading::bytes);
    found_.life = std::min(arms_[0].seconds / static_cast<double>(arms_[0].ends), kLongestLife);
    found_.crossed_hosts = count_crossed_hosts(fleet_);
    const std::vector<Excess> ends = excess_of_ends(fleet_);
    for (size_t index = 0; index < arms_.size(); ++index) {
      const Shortfall shortfall = shortfall_of_starts(fleet_, index);
      arms_[index].intended_starts = shortfall.intended;
      if (index > 0) object_to(index, ends[index], shortfall);
    }
    choose();
    return found_;
  }

 private:
  [[nodiscard]] double rivals() const { return std::max(static_cast<double>(arms_.size()) - 1, 1.0); }

  void add_gains(Figure Arm::*figure, float Reading::*reading) {
    const auto gains = gains_of_arms(fleet_, reading, kRiskOfAFleet / rivals());
    for (size_t index = 0; index < arms_.size(); ++index) {
      Figure& own = arms_[index].*figure;
      if (!(own.gain = gains[index])) continue;
      own.level = (arms_[0].*figure).level / own.gain->estimate;
      own.verdict = index == 0 ? Verdict::kBaseline : verdict_on(*own.gain, goal_.precision);
    }
  }

  // As a logarithm, less what its memory costs.
  [[nodiscard]] double worth_of(const Arm& arm) const {
    const double growth = growth_of_memory(arm.memory.level, arms_[0].memory.level);
    return std::log(arm.figure_for(goal_).gain.value_or(Ratio{}).estimate) -
           (goal_.weighs_memory && growth > 0 ? kMemoryWeight * std::log(growth) : 0);
  }

  [[nodiscard]] bool is_better(const Arm& arm) const {
    const Figure& figure = arm.figure_for(goal_);
    return figure.gain && figure.verdict == Verdict::kFaster &&
           std::log(figure.gain->estimate) > goal_.least_gain();
  }

  // With whether it is still in doubt. A leak shows in the growth long before it kills, and any other early
  // death by the end of a usual life.
  [[nodiscard]] std::pair<Arm::Objection, bool> objection_to_figures(size_t index) const {
    const Arm &arm = arms_[index], &baseline = arms_[0];
    if (arm.growth && baseline.growth) {
      const double allowed = (kMostExtraGrowth * baseline.memory.level + kLeastGrowth) / found_.life * 3600;
      const double excess = arm.growth->value - std::max(baseline.growth->value, 0.0) - allowed;
      if (excess > 0) return {Arm::kGrows, excess < std::hypot(arm.growth->margin, baseline.growth->margin)};
    } else if (baseline.growth || baseline.ends < kEndsOfShortLives) {
      return {Arm::kTooYoung, true};
    }
    const Ratio speed = arm.cpu.gain.value_or(Ratio{});
    if (speed.estimate * (1 + goal_.max_slowdown) < 1)
      return {Arm::kSlowdown, speed.high * (1 + goal_.max_slowdown) >= 1};
    if (is_better(arm) && worth_of(arm) <= 0)
      return {Arm::kCostsMemory, arm.memory.verdict != Verdict::kSlower};
    const auto whole_lives =
        std::count_if(fleet_.starts.begin(), fleet_.starts.end(), [&](const Start& start) {
          return start.arm == index && !start.is_foreign &&
                 start.last_seen - start.began >= kNearlyALife * std::min(found_.life, kDay);
        });
    const bool is_young = static_cast<double>(whole_lives) < kFewestWholeLives;
    return {is_young ? Arm::kTooYoung : Arm::kNone, is_young};
  }

  void object_to(size_t index, const Excess& ends, const Excess& shortfall) {
    Arm& arm = arms_[index];
    const auto is_proven = [&](const Excess& excess) {
      constexpr double kKnownVariance = 1e6;
      // Each of the two tests looks to one side only, and so takes half of this risk.
      return excess.errors >
             errors_at_any_time(kRiskOfAFailedArm / rivals(), excess.information, kKnownVariance);
    };
    if (2 * arm.foreign_starts > arm.starts) {
      arm.objection = Arm::kNotSwapped;
      arm.cpu.verdict = arm.memory.verdict = Verdict::kNotSwapped;
    } else if (std::max(ends.errors, shortfall.errors) > kErrorsToHoldBack) {
      arm.objection = ends.errors > shortfall.errors ? Arm::kDies : Arm::kMissing;
      arm.is_in_doubt = !is_proven(ends) && !is_proven(shortfall);
      if (!arm.is_in_doubt) arm.cpu.verdict = arm.memory.verdict = Verdict::kFailed;
    } else {
      std::tie(arm.objection, arm.is_in_doubt) = objection_to_figures(index);
    }
  }

  // Waiting tells no more of an arm that has been taken out of the list.
  [[nodiscard]] bool is_still_drawn(size_t arm) const {
    const auto latest = std::find_if(fleet_.starts.rbegin(), fleet_.starts.rend(),
                                     [](const Start& start) { return start.list != 0; });
    return latest == fleet_.starts.rend() || fleet_.lists[latest->list][arm] > 0;
  }

  void choose() {
    // An interval must shrink to this share of the effect, to leave 1 more often than not.
    constexpr double kClearOfOne = 0.8;
    double best_worth = 0;
    for (size_t index = 1; index < arms_.size(); ++index) {
      const Arm& arm = arms_[index];
      if (is_better(arm) && arm.objection == Arm::kNone && worth_of(arm) > best_worth) {
        found_.choice = index;
        best_worth = worth_of(arm);
      }
    }
    double best_hope = std::max(goal_.least_gain(), best_worth);
    for (size_t index = 1; index < arms_.size(); ++index) {
      const Arm& arm = arms_[index];
      const Figure& figure = arm.figure_for(goal_);
      const double width = figure.gain ? figure.gain->half_width() : INFINITY;
      const double gain = figure.gain ? std::log(figure.gain->estimate) : 0;
      const bool waits = is_better(arm) && arm.is_in_doubt;
      if (!(waits || figure.verdict == Verdict::kInconclusive) || gain + width <= best_hope ||
          !is_still_drawn(index))
        continue;
      found_.open = index;
      best_hope = gain + width;
      const double needed = std::max(gain > 0 ? gain : goal_.least_gain() - gain, goal_.least_gain());
      found_.is_only_held_back = waits;
      found_.times_the_starts = std::pow(width / (kClearOfOne * needed), 2);
    }
  }

  const Fleet& fleet_;
  const Goal& goal_;
  Judgement found_;
  std::vector<Arm>& arms_ = found_.arms;
};

}  // namespace

Judgement judge(const Fleet& fleet, const Goal& goal) { return Judge(fleet, goal).run(); }

}  // namespace allocswap::fleet
