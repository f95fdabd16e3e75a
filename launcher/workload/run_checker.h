// Decides whether a run counts: it must end as the baseline does, and make the same.
#pragma once

#include "launcher/workload/runner.h"

namespace allocswap {

// Thrown, since there is then nothing to compare with.
struct BaselineFailed {
  RunFailure failure;
  std::string log;
  bool worked_at_first;
};

class RunChecker {
 public:
  // It may excuse a few errors of a load, if stock has them too.
  RunChecker(Log& log, Runner& runner, bool excuses_few_errors)
      : log_(log), runner_(runner), excuses_few_errors_(excuses_few_errors) {}

  [[nodiscard]] std::optional<RunFailure> failure_of(const Row& row, const RunResult& result) const;
  // True if `accept` would refuse the run, or look further.
  [[nodiscard]] bool is_suspect(const Row& row, const RunResult& result) const {
    return failure_of(row, result) || (!row.variant.is_other_command && !differences(result).empty());
  }
  // False if the run disqualifies its row.
  bool accept(const Row& row, const RunResult& result);

 private:
  [[nodiscard]] double unexpected_errors(const Row& row, const RunResult& result) const;
  // The outputs that are not as stock's, of those that have not been seen to vary there.
  [[nodiscard]] Strings differences(const RunResult& result) const;
  void accept_stock(const RunResult& result);

  Log& log_;
  Runner& runner_;
  bool excuses_few_errors_;
  const Comparison& comparison_ = log_.comparison();
  const Quirks& quirks_ = comparison_.quirks;
};

}  // namespace allocswap
