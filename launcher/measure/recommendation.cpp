#include "launcher/measure/recommendation.h"

#include <algorithm>

#include "profiler/analysis/costs.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

// Twice the memory must buy about 7% more speed.
constexpr double kMemoryWeight = 0.1;
// Added to both sides, so that a small program is judged on speed.
constexpr double kTrivialMemory = 16.0 * kMiB;
// A row that is no faster is still worth taking if it needs this share of the memory or less.
constexpr double kClearSaving = 0.75;
// A share of a run's time that is too small to chase or to warn of.
constexpr double kNegligibleShare = 0.02;
// A part of a gain that is at least this large is named as a cause.
constexpr double kNamedShare = 0.25;

double memory_of(const Comparison& comparison, const Row& row) {
  const double peak = row.typical(kPeakMemory);
  return comparison.is_server ? (peak + row.typical(kHeldMemory)) / 2 : peak;
}

// Empty for a row that breaks a limit, or has shown no gain over the baseline.
std::optional<double> merit(const Comparison& comparison, const Row& row) {
  const Goal& goal = comparison.goal;
  const auto gain = comparison.ratio(row, comparison.goal_metric());
  if (!row.is_choice() || !gain || !fits_in_memory(row, comparison) ||
      comparison.speedup(row)->estimate * (1 + goal.max_slowdown) < 1)
    return std::nullopt;
  const Verdict verdict = comparison.verdict(row, comparison.goal_metric());
  const double growth = goal.weighs_memory
                            ? (memory_of(comparison, row) + kTrivialMemory) /
                                  (memory_of(comparison, comparison.baseline()) + kTrivialMemory)
                            : 1;
  const double shown = verdict == Verdict::kInconclusive ? std::min(gain->estimate, 1.0) : gain->estimate;
  const double value = std::log(shown) - kMemoryWeight * std::log(growth);
  const bool is_better =
      value > (goal.aim == Knob::kMemory ? goal.tolerance() : 0) &&
      (verdict == Verdict::kFaster || (growth <= kClearSaving && verdict != Verdict::kSlower));
  if (!is_better && fits_in_memory(comparison.baseline(), comparison)) return std::nullopt;
  return worth_of(value, row.variant.spec, goal);
}

// Of the rows for which `score` has a value. Null if there is none.
template <typename Score>
const Row* best_by(const Comparison& comparison, Score score) {
  const Row* best = nullptr;
  for (const Row& row : comparison.rows) {
    if (score(row) && (best == nullptr || score(row) > score(*best))) best = &row;
  }
  return best;
}

bool barely_allocates(const Row& baseline) {
  return calls_per_second(baseline) * baseline.expected_seconds * kSecondsPerCall +
             baseline.typical(kFaults) * kSecondsPerFault <
         kNegligibleShare * baseline.typical(kCpuTime);
}

Recommendation::Causes causes_of_gain(const Row& baseline, const Row& winner) {
  const auto saved = [&](const RunMetric& metric) {
    return baseline.typical(metric) - winner.typical(metric);
  };
  const double least = kNamedShare * std::max(saved(kTime), 0.0);
  return {saved(kSystemTime) > least && saved(kFaults) > kNamedShare * baseline.typical(kFaults),
          saved(kSystemTime) > least, saved(kUserTime) > least};
}

// An interval must either leave 1 or fit within the precision.
double rounds_to_settle(const Comparison& comparison) {
  double most = 0;
  for (const Row& row : comparison.rows) {
    const std::vector<double> logs = row.log_ratios(comparison.metrics[0]);
    if (comparison.verdict(row) != Verdict::kInconclusive || logs.size() < 2) continue;
    const double effect = std::max(std::abs(mean(logs)), comparison.goal.precision - std::abs(mean(logs)));
    most = std::max(
        {most, 3.0, rounds_to_show(effect, standard_deviation(logs)) - static_cast<double>(logs.size())});
  }
  return most;
}

Recommendation::Kind why_stock(const Comparison& comparison, const Recommendation& found) {
  const auto any = [&](auto condition) {
    return std::any_of(comparison.rows.begin() + 1, comparison.rows.end(), condition);
  };
  if (comparison.baseline().runs.empty()) return Recommendation::kNothingMeasured;
  if (!comparison.candidates_tried && !any([](const Row& row) { return !row.variant.is_other_command; }))
    return Recommendation::kOnlyCommands;
  if (!fits_in_memory(comparison.baseline(), comparison)) return Recommendation::kOverMemoryLimit;
  if (!any(std::mem_fn(&Row::is_choice)) && comparison.candidates_tried.value_or(0) == 0) {
    return any([](const Row& row) { return row.obstacle && row.obstacle->kind == Obstacle::kOwnApi; })
               ? Recommendation::kTiedToAllocator
               : Recommendation::kNoBackendRan;
  }
  if (comparison.goal.aim == Knob::kSpeed && found.fastest != nullptr)
    return Recommendation::kGainCostsTooMuch;
  if (comparison.goal.aim == Knob::kSpeed && barely_allocates(comparison.baseline()))
    return Recommendation::kBarelyAllocates;
  return found.rounds_to_settle > 0 || comparison.candidates_tried ? Recommendation::kNoGainShown
                                                                   : Recommendation::kNoGain;
}

void add_caveats(const Comparison& comparison, Recommendation& found) {
  const Row& baseline = comparison.baseline();
  const Row& choice = *found.choice;
  int stops = 0, in_plt = 0;
  for (const RunResult& run : baseline.runs) {
    stops += run.stops;
    in_plt += run.stops_in_plt;
  }
  constexpr int kFewestStopsInPlt = 4;  // Fewer could be chance.
  found.makes_many_library_calls = in_plt >= kFewestStopsInPlt && in_plt > kNegligibleShare * stops;
  for (const Row& row : comparison.rows) {
    if (row.variant.spec.direct) found.makes_many_library_calls = false;
    found.huge_pages_are_costly |=
        row.is_choice() && row.variant.spec.huge_pages == true &&
        row.typical(kFaults) < baseline.typical(kFaults) / 2 &&
        row.typical(kSystemTime) >
            baseline.typical(kSystemTime) + 2 * kNegligibleShare * baseline.typical(kCpuTime);
  }
  // A run that follows another reuses its pages.
  found.may_gain_less_after_a_pause =
      comparison.machine_returns_huge_pages && !comparison.is_server && !found.huge_pages_are_costly &&
      choice.variant.spec.huge_pages == true &&
      kSecondsPerFreshByte * choice.typical(kPeakMemory) > kNegligibleShare * choice.typical(kTime);
}

}  // namespace

double worth_of(double gain, const Spec& spec, const Goal& goal) {
  return gain - goal.tolerance() * static_cast<double>(spec.complexity()) / 2;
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

double calls_per_second(const Row& baseline) {
  if (baseline.summary() == nullptr) return NAN;
  return static_cast<double>(total_counts(baseline.summary()->processes).allocations()) /
         baseline.expected_seconds;
}

Recommendation recommend(const Comparison& comparison) {
  using Score = std::optional<double>;
  const Row& baseline = comparison.baseline();
  Recommendation found;
  found.fastest = best_by(comparison, [&](const Row& row) {
    return row.is_choice() && comparison.verdict(row) == Verdict::kFaster
               ? Score(comparison.speedup(row)->estimate)
               : std::nullopt;
  });
  found.leanest = best_by(comparison, [&](const Row& row) {
    return row.is_choice() ? Score(-memory_of(comparison, row)) : std::nullopt;
  });
  if (!comparison.candidates_tried) found.rounds_to_settle = rounds_to_settle(comparison);
  const bool is_cut_short = comparison.interrupted && comparison.candidates_tried;
  found.choice = best_by(comparison, [&](const Row& row) -> Score {
    if (comparison.is_baseline(row) || row.is_disqualified()) return std::nullopt;
    return !is_cut_short ? merit(comparison, row) : row.is_leader ? Score(0) : std::nullopt;
  });
  found.kind = found.choice == nullptr ? why_stock(comparison, found)
               : is_cut_short          ? Recommendation::kUnconfirmed
                                       : Recommendation::kProven;
  if (found.choice == nullptr) found.choice = &baseline;
  if (found.kind == Recommendation::kBarelyAllocates) found.rounds_to_settle = 0;
  if (found.kind == Recommendation::kProven && comparison.verdict(*found.choice) == Verdict::kFaster)
    found.causes = causes_of_gain(baseline, *found.choice);
  if (found.kind != Recommendation::kOnlyCommands) add_caveats(comparison, found);
  return found;
}

}  // namespace allocswap
