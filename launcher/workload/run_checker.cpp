#include "launcher/workload/run_checker.h"

#include <sys/wait.h>

namespace allocswap {

// A variant is excused only what stock does too.
double RunChecker::unexpected_errors(const Row& row, const RunResult& result) const {
  const bool is_baseline = comparison_.is_baseline(row);
  const bool are_few =
      rules_.excuses_few_errors &&
      result.load.errors < parameters::kFewErrors * result.load.requests * static_cast<double>(result.loads);
  const bool is_excused =
      (comparison_.method.ignore_failure || are_few) && (is_baseline || quirks_.has_load_errors);
  return (is_excused ? 0 : result.load.errors) +
         (is_baseline || quirks_.page_lengths_vary ? 0 : result.load.odd_lengths);
}

std::optional<RunFailure> RunChecker::failure_of(const Row& row, const RunResult& result) const {
  const int status = result.wait_status;
  const bool is_expected = !comparison_.method.ignore_failure
                               ? status == 0
                               : row.variant.is_other_command || comparison_.is_baseline(row) ||
                                     status == comparison_.first_run->wait_status ||
                                     (WIFEXITED(status) && quirks_.status_varies);
  if (result.failure) return result.failure;
  if (const double errors = unexpected_errors(row, result); errors > 0)
    return RunFailure{.kind = RunFailure::kLoadErrors, .errors = errors};
  return is_expected ? std::nullopt : std::optional(RunFailure{RunFailure::kStatus, status});
}

bool RunChecker::output_differs(const RunResult& result) const {
  return rules_.compares_output && comparison_.method.check_output && !quirks_.output_varies &&
         comparison_.first_run && result.output_hash != comparison_.first_run->output_hash;
}

void RunChecker::accept_stock(const RunResult& result) {
  if (const auto failure = failure_of(comparison_.baseline(), result))
    throw BaselineFailed{*failure, result.log, comparison_.first_run && comparison_.rounds == 0};
  Quirks quirks = quirks_;
  quirks.status_varies |= comparison_.first_run && result.wait_status != comparison_.first_run->wait_status;
  quirks.page_lengths_vary |= result.load.odd_lengths > 0;
  quirks.has_load_errors |= result.load.errors > 0;
  quirks.output_varies |= output_differs(result);
  if (quirks != quirks_) log_.append(quirks);
}

bool RunChecker::accept(const Row& row, const RunResult& result) {
  if (row.is_disqualified()) return false;
  if (comparison_.is_baseline(row)) {
    accept_stock(result);
  } else if (const auto failure = failure_of(row, result)) {
    log_.append(Disqualified{.variant = row.id, .failure = failure, .log = result.log});
  } else if (output_differs(result) && !row.output_differs) {
    // A backend is blamed only if the baseline still prints what it did at first.
    if (!row.variant.is_other_command) accept_stock(runner_.run_alone(comparison_.baseline()));
    if (!quirks_.output_varies)
      log_.append(Disqualified{.variant = row.id, .output_differs = true, .log = result.log});
  }
  return !row.is_disqualified();
}

}  // namespace allocswap
