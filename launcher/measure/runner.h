// Starts the runs of a comparison, and keeps account of its time.
#pragma once

#include "launcher/measure/comparison.h"

namespace allocswap {

// A soak takes as long for many servers as for two, so a search fills each one.
inline constexpr double kServersInASoak = 12;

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
  [[nodiscard]] double cost_of_lone_run(const Row& row) const;
  // With its part of what a typical round costs as a whole.
  [[nodiscard]] double cost_of(const Row& row) const;
  [[nodiscard]] double cost_of_round(const Row& reference, const Rows& rows, size_t groups) const;

  Executor& executor;

 private:
  void show_progress(const Row* lone = nullptr) const;
  [[nodiscard]] Entrant entrant(const Row& row) const;
  // Servers that are side by side idle together, soak together, and share a load's fixed time.
  struct Cost {
    double own, shared;
  };
  [[nodiscard]] Cost split_cost(const Row& row) const;
  [[nodiscard]] double load_seconds(const Row& row) const;
  std::vector<RunResult> run_servers(const Rows& rows, const std::vector<Entrant>& entrants);

  const Comparison& comparison_;
  OnProgress on_progress_;
  double started_ = executor.clock();
  double overhead_ = 0;  // Seconds around each run: hooks, and a server's start and stop.
  double stretch_ = 1;   // How much longer the last round took than its runs.
  double spent_on_latency_ = 0;
};

}  // namespace allocswap
