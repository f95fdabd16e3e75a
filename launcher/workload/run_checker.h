// Decides whether a run counts: it must end as the baseline does, and print the same.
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
  struct Rules {
    bool compares_output = true;
    bool excuses_few_errors = true;  // Of a load, if stock has them too.
  };

  RunChecker(Log& log, Runner& runner, Rules rules) : log_(log), runner_(runner), rules_(rules) {}

  [[nodiscard]] std::optional<RunFailure> failure_of(const Row& row, const RunResult& result) const;
  // True if `accept` would refuse the run, or look further.
  [[nodiscard]] bool is_suspect(const Row& row, const RunResult& result) const {
    return failure_of(row, result) || (!row.variant.is_other_command && output_differs(result));
  }
  // False if the run disqualifies its row.
  bool accept(const Row& row, const RunResult& result);

 private:
  [[nodiscard]] double unexpected_errors(const Row& row, const RunResult& result) const;
  [[nodiscard]] bool output_differs(const RunResult& result) const;
  void accept_stock(const RunResult& result);

  Log& log_;
  Runner& runner_;
  Rules rules_;
  const Comparison& comparison_ = log_.comparison();
  const Quirks& quirks_ = comparison_.quirks;
};

}  // namespace allocswap
