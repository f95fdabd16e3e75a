#include "launcher/workload/run_checker.h"

#include <sys/wait.h>

namespace allocswap {

// A variant is excused only what stock does too.
double RunChecker::unexpected_errors(const Row& row, const RunResult& result) const {
  const bool is_baseline = comparison_.is_baseline(row);
  const bool are_few =
      excuses_few_errors_ &&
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
  if (!is_expected) return RunFailure{RunFailure::kStatus, status};
  if (result.check_status != 0 && !row.variant.is_other_command)
    return RunFailure{RunFailure::kCheck, result.check_status};
  return std::nullopt;
}

Strings RunChecker::differences(const RunResult& result) const {
  Strings names;
  for (const auto& [name, digest] : comparison_.steady_outputs()) {
    const auto found = result.outputs.find(name);
    if (found != result.outputs.end() && found->second != digest) names.push_back(name);
  }
  return names;
}

void RunChecker::accept_stock(const RunResult& result) {
  if (const auto failure = failure_of(comparison_.baseline(), result))
    throw BaselineFailed{*failure, result.log, comparison_.first_run && comparison_.rounds == 0};
  Quirks quirks = quirks_;
  quirks.status_varies |= comparison_.first_run && result.wait_status != comparison_.first_run->wait_status;
  quirks.page_lengths_vary |= result.load.odd_lengths > 0;
  quirks.has_load_errors |= result.load.errors > 0;
  for (const std::string& name : differences(result)) quirks.varying_outputs.insert(name);
  if (quirks != quirks_) log_.append(quirks);
}

bool RunChecker::accept(const Row& row, const RunResult& result) {
  if (row.is_disqualified()) return false;
  if (comparison_.is_baseline(row)) {
    accept_stock(result);
  } else if (const auto failure = failure_of(row, result)) {
    log_.append(Disqualified{.variant = row.id, .failure = failure, .log = result.log});
  } else if (row.differing.empty() && !differences(result).empty()) {
    // A backend is blamed only if the baseline still makes what it did at first.
    const double until = runner_.elapsed() + parameters::kSecondsToSeeStockVary;
    for (int runs = 0; !row.variant.is_other_command && runs < parameters::kRunsToSeeStockVary &&
                       runner_.elapsed() < until && !differences(result).empty();
         ++runs)
      accept_stock(runner_.run_alone(comparison_.baseline()));
    if (Strings names = differences(result); !names.empty())
      log_.append(Disqualified{.variant = row.id, .differing = std::move(names), .log = result.log});
  }
  return !row.is_disqualified();
}

}  // namespace allocswap
