// Plays rounds: one run of each row, in random order, paired with a run of the reference.
#pragma once

#include <random>

#include "launcher/measure/scheduler.h"

namespace allocswap {

class Rounds {
 public:
  // The comparison must have its baseline.
  Rounds(Comparison& comparison, Executor& executor, uint64_t seed, Runner::OnProgress on_progress = {})
      : runner(comparison, executor, std::move(on_progress)), comparison_(comparison), random_(seed) {}

  // These two come first, in this order.
  void run_each_command_once();
  void study_baseline();
  // Before a row's first round. Finds what stands in its way, and traces another command.
  void admit(Row& row);
  void admit_finalist(const Row& row) { scheduler_.admit_finalist(row); }
  void warm_up(const Rows& rows);
  // Rows that fail are disqualified.
  void play(Row& reference, Rows rows);
  [[nodiscard]] double cost_of_round(const Row& reference, const Rows& rows) const;

  Runner runner;

 private:
  // A lone, counted run. Empty if it disqualifies the row.
  std::optional<RunResult> count(Row& row, bool trace);
  void prove(Row& row, const RunResult& result);
  bool play_group(Row& reference, Rows group);

  Comparison& comparison_;
  RunChecker checker_{comparison_, runner};
  Scheduler scheduler_{comparison_, runner, checker_};
  std::mt19937_64 random_;
  bool is_warming_up_ = false;
};

}  // namespace allocswap
