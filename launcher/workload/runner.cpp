#include "launcher/workload/runner.h"

#include <algorithm>

namespace allocswap {

using namespace parameters;

Entrant Runner::entrant(const Row& row) const {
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

double Runner::expected_seconds(const Row& row) const {
  if (comparison_.traits.has_fixed_length) return comparison_.first_run->seconds;
  return row.expected_seconds > 0 ? row.expected_seconds : comparison_.baseline().expected_seconds;
}

double Runner::cost_of_lone_run(const Row& row) const {
  return std::max(stretch, 1.0) * (expected_seconds(row) + overhead_);
}

double Runner::time_left() const {
  return comparison_.method.budget - elapsed() -
         static_cast<double>(comparison_.method.runs_afterwards) * cost_of_lone_run(comparison_.baseline());
}

void Runner::show_progress(const Row* lone) const {
  if (means_.on_progress) means_.on_progress(elapsed(), time_left(), lone);
}

RunResult Runner::run_alone(const Row& row, Watch watch) {
  show_progress(&row);
  Executor& executor = means_.executor;
  return executor.until_not_suspended([&] {
    const double before = executor.clock();
    executor.begin_round();
    Entrant lone = entrant(row);
    if (watch.side_effects)
      lone.timeout = std::min(lone.timeout, kHungFactor * lone.expected_seconds + kHungSlack);
    RunResult result = executor.run_alone(lone, watch);
    if (!watch.calls && !watch.side_effects)
      overhead_ = std::max(executor.clock() - before - result.seconds, 0.0);
    return result;
  });
}

std::vector<RunResult> Runner::run_round(
    const Rows& rows, double rest,
    const std::function<std::vector<RunResult>(const std::vector<Entrant>&)>& run) {
  show_progress();
  // Looking costs a little, so all of a round are looked at, or none.
  const bool wants_proof = std::any_of(rows.begin(), rows.end(), [](const Row* row) {
    if (!row->proof) return true;
    const std::optional<double>& share = row->proof->use.huge_page_share;
    const bool is_in_doubt = !share || (row->variant.spec.huge_pages == true && *share < kLeastHugePageShare);
    return is_in_doubt && row->runs.size() < kLooksForHugePages;
  });
  std::vector<Entrant> entrants;
  for (const Row* row : rows) {
    entrants.emplace_back(entrant(*row)).wants_proof = wants_proof;
    entrants.back().rest = rest;
  }
  return means_.executor.until_not_suspended([&] {
    means_.executor.begin_round();
    return run(entrants);
  });
}

}  // namespace allocswap
