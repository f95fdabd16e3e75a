#include "launcher/measure/runner.h"

#include <algorithm>

namespace allocswap {

Entrant Runner::entrant(const Row& row) const {
  // Without --timeout, a backend that takes many times the baseline's time has hung.
  constexpr double kHungFactor = 10, kHungSlack = 5;
  const double expected =
      row.expected_seconds > 0 ? row.expected_seconds : comparison_.baseline().expected_seconds;
  double limit = comparison_.method.timeout;
  if (std::isinf(limit) && !row.variant.is_other_command && !comparison_.is_baseline(row))
    limit = kHungFactor * comparison_.first_run->seconds + kHungSlack;
  if (ends_runs_at_deadline) limit = std::min(limit, std::max(time_left(), 3 * expected + 1));
  return {&row.variant, expected, limit};
}

double Runner::cost_of(const Row& row) const {
  constexpr double kMargin = 1.05;  // For the stops of lockstep, and for bad luck.
  return kMargin * (entrant(row).expected_seconds + overhead_);
}

RunResult Runner::run_alone(const Row& row, Watch watch) {
  if (on_progress_) on_progress_(*this, &row);
  return executor.until_not_suspended([&] {
    const double before = executor.clock();
    executor.begin_round();
    RunResult result = executor.run_alone(entrant(row), watch);
    if (watch == Watch::kNothing) overhead_ = std::max(executor.clock() - before - result.seconds, 0.0);
    return result;
  });
}

std::vector<RunResult> Runner::run_together(const Rows& rows) {
  if (on_progress_) on_progress_(*this, nullptr);
  std::vector<Entrant> entrants;
  for (const Row* row : rows) entrants.push_back(entrant(*row));
  return executor.until_not_suspended([&] {
    executor.begin_round();
    if (comparison_.schedule == Schedule::kLockstep) return executor.run_in_lockstep(entrants);
    std::vector<RunResult> results;
    for (const Entrant& next : entrants) results.push_back(executor.run_alone(next, Watch::kNothing));
    return results;
  });
}

}  // namespace allocswap
