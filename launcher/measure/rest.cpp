#include "launcher/measure/rest.h"

#include <algorithm>
#include <cmath>

namespace allocswap {
using namespace parameters;

namespace {

std::vector<double> rested_logs(const Row& row, const Comparison& comparison) {
  return row.rested_as_row().log_ratios(comparison.traits.metrics[0]);
}

}  // namespace

bool brings_huge_pages(const Spec& spec, const Comparison& comparison) {
  return comparison.huge_pages.mode != "always" && comparison.huge_pages.differ_for(spec) &&
         !comparison.turns_huge_pages_off();
}

double length_of_rest(const Comparison& comparison) {
  const Method& method = comparison.method;
  if (!comparison.traits.is_timed_whole) return 0;
  const double longest = method.runs > 0 ? INFINITY : std::max(kDefaultRest, method.budget / kRestsInABudget);
  return std::min(method.rest.value_or(kDefaultRest), longest);
}

bool needs_rest(const Row& row, const Comparison& comparison) {
  return length_of_rest(comparison) > 0 && !row.variant.is_other_command &&
         brings_huge_pages(row.variant.spec, comparison) &&
         brings_huge_pages(comparison.spec_in_effect(row), comparison);
}

double rested_gain(const Row& row, const Comparison& comparison) {
  return row.rested_runs.empty() ? NAN : mean(rested_logs(row, comparison));
}

double gain_back_to_back(const Spec& spec, const Comparison& comparison) {
  const Row* row = comparison.speeds.rounds_of(spec) == 0 ? comparison.find_row(spec) : nullptr;
  return row != nullptr && !row->runs.empty()
             ? std::log(comparison.apparent_gain(*row, comparison.traits.metrics[0]))
             : comparison.speeds.gap(spec, Spec{}).gain;
}

std::optional<Ratio> rested_speedup(const Row& row, const Comparison& comparison) {
  if (row.is_disqualified()) return std::nullopt;
  return estimate_ratio(rested_logs(row, comparison), kRiskOfADuel * comparison.share_of_risks);
}

double price_of_rest(const Spec& spec, const Comparison& comparison) {
  if (comparison.goal.aim != Knob::kSpeed || !brings_huge_pages(spec, comparison)) return 0;
  std::vector<double> losses;
  for (const Row& row : comparison.rows) {
    if (row.rested_runs.empty() || !needs_rest(row, comparison)) continue;
    losses.push_back(
        std::max(gain_back_to_back(row.variant.spec, comparison) - rested_gain(row, comparison), 0.0));
    if (row.variant.name == spec.text()) return losses.back();
  }
  if (losses.empty()) return 0;
  const Row* row = comparison.find_row(spec);
  return row == nullptr || needs_rest(*row, comparison) ? mean(losses) : 0;
}

double bar_after_rest(const Row& row, const Comparison& comparison) {
  if (comparison.goal.aim != Knob::kSpeed) return -std::log1p(comparison.goal.max_slowdown);
  Spec plain = row.variant.spec;
  plain.prefault = false;
  plain.huge_pages.reset();
  if (comparison.huge_pages.differ_for(plain)) plain.huge_pages = false;
  const Row* twin = comparison.find_row(plain);
  return twin != nullptr && twin->is_choice() ? std::max(gain_back_to_back(plain, comparison), 0.0) : 0;
}

size_t rests_owed(const Row& row, const Comparison& comparison) {
  return needs_rest(row, comparison)
             ? kFewestRestedRounds - std::min(row.rested_runs.size(), kFewestRestedRounds)
             : 0;
}

// In lockstep, the row and stock start after the same rest.
double resting_in_a_round(const Comparison& comparison) {
  const size_t rests =
      std::max<size_t>(comparison.inputs.size(), 1) * (comparison.schedule == Schedule::kLockstep ? 1 : 2);
  return static_cast<double>(rests) * length_of_rest(comparison);
}

double cost_of_rested_round(const Row& row, const Comparison& comparison, const Costs& costs) {
  return costs.cost_of_round(comparison.baseline(), {&row}) + resting_in_a_round(comparison);
}

double cost_of_rests_owed(const Row& row, const Comparison& comparison, const Costs& costs) {
  const size_t rounds = rests_owed(row, comparison);
  return rounds > 0 ? static_cast<double>(rounds) * cost_of_rested_round(row, comparison, costs) : 0;
}

}  // namespace allocswap
