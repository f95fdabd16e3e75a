#include "launcher/measure/runner.h"

#include <algorithm>

namespace allocswap {

Entrant Runner::entrant(const Row& row) const {
  // Without --timeout, a backend that takes many times the baseline's time has hung.
  constexpr double kHungFactor = 10, kHungSlack = 5;
  const double expected =
      row.expected_seconds > 0 ? row.expected_seconds : comparison_.baseline().expected_seconds;
  double limit = comparison_.method.timeout;
  if (std::isinf(limit) && !row.variant.is_other_command && !comparison_.is_baseline(row)) {
    limit = kHungFactor * comparison_.first_run->seconds + kHungSlack;
    // A newcomer that hangs must not take all the time that is left.
    if (comparison_.method.runs == 0 && !row.proof)
      limit = std::min(limit, std::max(time_left() / 2, 3 * expected + 1));
  }
  return {&row.variant, expected, limit};
}

double Runner::cost_of(const Row& row) const {
  return stretch_ * (entrant(row).expected_seconds + overhead_);
}

double Runner::time_left() const {
  return comparison_.method.budget - elapsed() -
         static_cast<double>(comparison_.method.runs_afterwards) * cost_of(comparison_.baseline());
}

void Runner::show_progress(const Row* lone) const {
  if (on_progress_) on_progress_(*this, lone);
}

RunResult Runner::run_alone(const Row& row, Watch watch) {
  show_progress(&row);
  return executor.until_not_suspended([&] {
    const double before = executor.clock();
    executor.begin_round();
    RunResult result = executor.run_alone(entrant(row), watch);
    if (!watch.calls && !watch.side_effects)
      overhead_ = std::max(executor.clock() - before - result.seconds, 0.0);
    return result;
  });
}

std::vector<RunResult> Runner::run_together(const Rows& rows) {
  show_progress();
  constexpr size_t kLooksForHugePages = 3;
  // Looking costs a little, so all of a round are looked at, or none.
  const bool wants_proof = std::any_of(rows.begin(), rows.end(), [](const Row* row) {
    return !row->proof || (!row->proof->use.huge_page_share && row->runs.size() < kLooksForHugePages);
  });
  std::vector<Entrant> entrants;
  for (const Row* row : rows) entrants.emplace_back(entrant(*row)).wants_proof = wants_proof;
  return executor.until_not_suspended([&] {
    const double before = executor.clock();
    executor.begin_round();
    std::vector<RunResult> results;
    if (comparison_.schedule == Schedule::kLockstep) results = executor.run_in_lockstep(entrants);
    while (results.size() < entrants.size())
      results.push_back(executor.run_alone(entrants[results.size()], {}));
    double own_seconds = 0;
    for (const RunResult& result : results) own_seconds += result.seconds + overhead_;
    stretch_ = std::max((executor.clock() - before) / own_seconds, 1.0);
    return results;
  });
}

}  // namespace allocswap
