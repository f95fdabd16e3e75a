// Decides whether a run counts: it must end as the baseline does, and print the same.
#pragma once

#include "launcher/measure/runner.h"

namespace allocswap {

// Thrown, since there is then nothing to compare with.
struct BaselineFailed {
  RunFailure failure;
  std::string log;
  bool worked_at_first;
};

class RunChecker {
 public:
  RunChecker(Comparison& comparison, Runner& runner) : comparison_(comparison), runner_(runner) {}

  [[nodiscard]] std::optional<RunFailure> failure_of(const Row& row, const RunResult& result) const;
  // True if `accept` would refuse the run, or look further.
  [[nodiscard]] bool is_suspect(const Row& row, const RunResult& result) const {
    return failure_of(row, result) || (!row.variant.is_other_command && output_differs(result));
  }
  // False if the run disqualifies its row.
  bool accept(Row& row, const RunResult& result);

 private:
  [[nodiscard]] double unexpected_errors(const Row& row, const RunResult& result) const;
  [[nodiscard]] bool output_differs(const RunResult& result) const;

  Comparison& comparison_;
  Runner& runner_;
  bool lengths_vary_ = false;
  bool status_varies_ = false;
};

}  // namespace allocswap
