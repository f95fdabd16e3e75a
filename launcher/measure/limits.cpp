#include "launcher/measure/limits.h"

#include <algorithm>
#include <cmath>

#include "launcher/measure/prices.h"
#include "launcher/measure/rest.h"

namespace allocswap {
namespace {

using namespace parameters;

// The rate is the noisier figure, and gets the benefit of the doubt.
bool loses_rate(const Row& row, const Comparison& comparison) {
  const std::optional<RunMetric>& rate = comparison.traits.rate;
  if (!rate || !comparison.is_paired_with_stock()) return false;
  if (comparison.goal.aim == Knob::kSpeed) return comparison.verdict(row, *rate) == Verdict::kSlower;
  const double at_best = std::min(comparison.ratio(row, *rate).value_or(Ratio{1, 0, INFINITY}).high,
                                  comparison.apparent_gain(row, *rate) * kNoiseOfOneRate);
  return at_best * (1 + comparison.goal.max_slowdown) < 1;
}

// The first input on which `figure` of its ratio is worse than the goal allows, by more than `slack`.
std::optional<Objection> loss_on_an_input(const Row& row, const Comparison& comparison, double Ratio::*figure,
                                          double slack) {
  const Goal& goal = comparison.goal;
  const auto loses = [&](const RunMetric& metric, size_t input, double allowed) {
    const auto ratio = estimate_ratio(row.log_ratios(on_input(metric, input), 0), kRiskOfALoss);
    return ratio && (*ratio).*figure * (1 + allowed + slack) < 1;
  };
  for (size_t input = 0; input < comparison.inputs.size() && comparison.is_paired_with_stock(); ++input) {
    if (loses(comparison.goal_metric(), input, goal.least_gain()) ||
        loses(comparison.traits.metrics[0], input, goal.max_slowdown))
      return {{Objection::kInput, input}};
  }
  return std::nullopt;
}

// Huge pages must earn their place. Another row is dropped only if it is shown to lose.
bool loses_after_rest(const Row& row, const Comparison& comparison) {
  if (row.rested_runs.empty()) return false;
  if (!needs_rest(row, comparison))
    return comparison.goal.aim == Knob::kSpeed && rested_speedup(row, comparison).value_or(Ratio{}).high < 1;
  const double least = std::min(bar_after_rest(row, comparison), 0.0) - kLeastRestedNoise;
  for (size_t input = 0; input < comparison.inputs.size(); ++input) {
    if (mean(row.rested_as_row().log_ratios(on_input(comparison.traits.metrics[0], input))) < least)
      return true;
  }
  return rested_gain(row, comparison) < bar_after_rest(row, comparison);
}

bool is_same_as_shorter(const Row& row, const Comparison& comparison) {
  const Spec spec = comparison.spec_in_effect(row);
  const Row* shorter = spec.text() != row.variant.name ? comparison.find_row(spec) : nullptr;
  return shorter != nullptr && (comparison.is_baseline(*shorter) || shorter->is_choice());
}

}  // namespace

// Latency did not pick the row, so all its rounds count.
Tail tail_of(const Row& row, const Comparison& comparison) {
  const RunMetric* metric = find_metric(comparison.traits.metrics, kLatencyName);
  if (metric == nullptr || metric->higher_is_better || !comparison.traits.server) return {};
  const Goal& goal = comparison.goal;
  const double typical = comparison.is_paired_with_stock() ? 0 : comparison.baseline().typical(*metric);
  Tail tail;
  std::vector<double> growths, excesses;
  for (size_t index = 0; index < row.runs.size(); ++index) {
    const double own = metric->of(row.runs[index]);
    const double stocks = comparison.is_paired_with_stock() ? metric->of(row.partners[index]) : typical;
    if (!(own > 0 && stocks > 0)) continue;
    tail.loads += static_cast<double>(row.runs[index].whole_loads);
    growths.push_back(std::log(own / stocks));
    excesses.push_back(
        std::log(own / std::min(goal.max_latency_seconds, stocks * (1 + goal.max_latency_growth))));
  }
  if (tail.loads == 0) return {};
  tail.growth = std::exp(mean(growths));
  tail.seems_over_limit = mean(excesses) > 0;
  tail.is_over_limit =
      tail.seems_over_limit &&
      (excesses.size() >= kStartsForOwnTailNoise
           ? estimate_ratio(excesses, kRiskOfAMean)->low > 1
           : mean(excesses) > std::max(kHiccupOfATail / tail.loads, 2 * kTailNoise / std::sqrt(tail.loads)));
  return tail;
}

bool latency_is_in_doubt(const Row& row, const Comparison& comparison) {
  if (comparison.is_baseline(row) || comparison.stage != Comparison::kConfirm || row.own_risk == 0)
    return false;
  const Tail tail = tail_of(row, comparison);
  return tail.loads < kFewestWholeLoads ||
         (tail.seems_over_limit && !tail.is_over_limit && tail.loads < kMostWholeLoads);
}

std::optional<Objection> shown_objection(const Row& row, const Comparison& comparison) {
  if (!fits_in_memory(row, comparison)) return {{Objection::kMemory}};
  if (comparison.is_baseline(row)) return std::nullopt;
  if (is_same_as_shorter(row, comparison)) return {{Objection::kSameAsShorter}};
  if (tail_of(row, comparison).is_over_limit) return {{Objection::kLatency}};
  if (loses_after_rest(row, comparison)) return {{Objection::kRest}};
  return loss_on_an_input(row, comparison, &Ratio::high, 0);
}

std::optional<Objection> final_objection(const Row& row, const Comparison& comparison) {
  if (const auto shown = shown_objection(row, comparison)) return shown;
  if (comparison.apparent_gain(row, comparison.traits.metrics[0]) * (1 + comparison.goal.max_slowdown) < 1)
    return {{Objection::kSlowdown}};
  if (loses_rate(row, comparison)) return {{Objection::kRate}};
  if (const auto loss = loss_on_an_input(row, comparison, &Ratio::estimate, kLargestUnprovenLoss))
    return loss;
  if (rests_owed(row, comparison) > 0) return {{Objection::kNotRested}};
  return std::nullopt;
}

}  // namespace allocswap
