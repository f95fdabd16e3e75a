#include "launcher/measure/run_checker.h"

#include <sys/wait.h>

namespace allocswap {

// A variant is excused only what stock does too. Where starting again is costly, stock is excused a few.
double RunChecker::unexpected_errors(const Row& row, const RunResult& result) const {
  constexpr double kFew = 0.01;
  const bool is_baseline = comparison_.is_baseline(row);
  const bool are_few = (comparison_.is_soak() || !comparison_.method.server.side_by_side) &&
                       result.load.errors < kFew * result.load.requests * static_cast<double>(result.loads);
  const bool is_excused =
      (comparison_.method.ignore_failure || are_few) && (is_baseline || comparison_.stock_has_load_errors);
  return (is_excused ? 0 : result.load.errors) + (is_baseline || lengths_vary_ ? 0 : result.load.odd_lengths);
}

std::optional<RunFailure> RunChecker::failure_of(const Row& row, const RunResult& result) const {
  const int status = result.wait_status;
  const bool is_expected = !comparison_.method.ignore_failure
                               ? status == 0
                               : row.variant.is_other_command || comparison_.is_baseline(row) ||
                                     status == comparison_.first_run->wait_status ||
                                     (WIFEXITED(status) && status_varies_);
  if (result.failure) return result.failure;
  if (const double errors = unexpected_errors(row, result); errors > 0)
    return RunFailure{.kind = RunFailure::kLoadErrors, .errors = errors};
  return is_expected ? std::nullopt : std::optional(RunFailure{RunFailure::kStatus, status});
}

bool RunChecker::output_differs(const RunResult& result) const {
  return comparison_.method.check_output && !comparison_.output_varies && !comparison_.is_server &&
         comparison_.first_run && result.output_hash != comparison_.first_run->output_hash;
}

bool RunChecker::accept(Row& row, const RunResult& result) {
  if (row.is_disqualified()) return false;
  row.failure = failure_of(row, result);
  if (comparison_.is_baseline(row)) {
    if (row.failure)
      throw BaselineFailed{*std::exchange(row.failure, std::nullopt), result.log,
                           comparison_.first_run && comparison_.rounds == 0};
    status_varies_ |= comparison_.first_run && result.wait_status != comparison_.first_run->wait_status;
    lengths_vary_ |= result.load.odd_lengths > 0;
    comparison_.stock_has_load_errors |= result.load.errors > 0;
    comparison_.output_varies |= output_differs(result);
  } else if (!row.failure && output_differs(result)) {
    // A backend is blamed only if the baseline still prints what it did at first.
    if (!row.variant.is_other_command) accept(comparison_.rows[0], runner_.run_alone(comparison_.baseline()));
    row.output_differs = !comparison_.output_varies;
  }
  if (row.is_disqualified()) row.log = result.log;
  return !row.is_disqualified();
}

}  // namespace allocswap
