// Starts the runs of a comparison, and keeps account of its time.
#pragma once

#include "launcher/measure/comparison.h"

namespace allocswap {

class Runner {
 public:
  // Told before each round with null, and before each lone run with its row.
  using OnProgress = std::function<void(const Runner&, const Row* lone)>;

  Runner(const Comparison& comparison, Executor& its_executor, OnProgress on_progress)
      : executor(its_executor), comparison_(comparison), on_progress_(std::move(on_progress)) {}

  RunResult run_alone(const Row& row, Watch watch = {});
  // By the comparison's schedule, and in this order.
  std::vector<RunResult> run_together(const Rows& rows);

  [[nodiscard]] double elapsed() const { return executor.clock() - started_; }
  [[nodiscard]] double time_left() const;
  [[nodiscard]] double cost_of(const Row& row) const;

  Executor& executor;

 private:
  void show_progress(const Row* lone = nullptr) const;
  [[nodiscard]] Entrant entrant(const Row& row) const;

  const Comparison& comparison_;
  OnProgress on_progress_;
  double started_ = executor.clock();
  double overhead_ = 0;  // Seconds around each run: hooks, and a server's start and stop.
  double stretch_ = 1;   // How much longer the last round took than its runs.
};

}  // namespace allocswap
