#include "launcher/measure/prices.h"

#include <algorithm>

#include "launcher/measure/rest.h"

namespace allocswap {

using namespace parameters;

double price_of_length(const Spec& spec, const Goal& goal) {
  return goal.tolerance() * static_cast<double>(spec.complexity()) / 2;
}

double price_of_memory(const Row& row, const Comparison& comparison) {
  return kMemoryWeight * std::log(growth_of_memory(row, comparison));
}

double shown_gain(const Row& row, const Comparison& comparison) {
  const auto gain = comparison.ratio(row, comparison.goal_metric());
  if (!gain) return -std::numeric_limits<double>::infinity();
  const bool is_in_doubt = comparison.verdict(row, comparison.goal_metric()) == Verdict::kInconclusive;
  const double back_to_back = std::log(is_in_doubt ? gain->low : gain->estimate);
  const bool goes_by_rest = comparison.goal.aim == Knob::kSpeed && needs_rest(row, comparison);
  return std::fmin(back_to_back, goes_by_rest ? rested_gain(row, comparison) : NAN) -
         price_of_memory(row, comparison);
}

double weighed_memory(const Row& row, const Comparison& comparison) {
  std::vector<double> figures;
  for (const RunMetric& metric : comparison.traits.weighed_memory) figures.push_back(row.typical(metric));
  return mean(figures);
}

double growth_of_memory(double bytes, double stocks_bytes) {
  return (bytes + kTrivialMemory) / (stocks_bytes + kTrivialMemory);
}

double growth_of_memory(const Row& row, const Comparison& comparison) {
  if (!comparison.goal.weighs_memory || row.runs.empty()) return 1;
  const double growth =
      growth_of_memory(weighed_memory(row, comparison), weighed_memory(comparison.baseline(), comparison));
  return row.is_still_rising() ? std::max(growth, 1.0) : growth;
}

bool fits_in_memory(const Row& row, const Comparison& comparison) {
  const Row& stock = comparison.baseline();
  const double peak = stock.runs.empty() && comparison.first_run ? kPeakMemory.of(*comparison.first_run)
                                                                 : stock.typical(kPeakMemory);
  const double limit =
      std::fmin(comparison.goal.max_memory_bytes, peak * (1 + comparison.goal.max_memory_growth));
  // Stock's own spread must not put it over a limit that is measured from it.
  if (&row == &stock) return peak <= limit;
  return std::all_of(row.runs.begin(), row.runs.end(),
                     [&](const RunResult& run) { return kPeakMemory.of(run) <= limit; });
}

}  // namespace allocswap
