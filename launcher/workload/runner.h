// Starts the runs of a comparison, and keeps account of its time.
#pragma once

#include "launcher/workload/kinds.h"

namespace allocswap {

class Runner {
 public:
  explicit Runner(WorkloadMeans means) : means_(std::move(means)) {}

  RunResult run_alone(const Row& row, Watch watch = {});
  // `run` gets an entrant for each row. It is called again if a suspension cuts it short.
  std::vector<RunResult> run_round(
      const Rows& rows, double rest,
      const std::function<std::vector<RunResult>(const std::vector<Entrant>&)>& run);
  void show_progress(const Row* lone = nullptr) const;

  [[nodiscard]] double elapsed() const { return means_.executor.clock() - started_; }
  [[nodiscard]] double time_left() const;
  // Of the part that is timed.
  [[nodiscard]] double expected_seconds(const Row& row) const;
  [[nodiscard]] double cost_of_lone_run(const Row& row) const;
  // Seconds around each run: hooks, and a server's start and stop.
  [[nodiscard]] double overhead() const { return overhead_; }

  double stretch = 1;  // How much longer the last round took than its runs.

 private:
  [[nodiscard]] Entrant entrant(const Row& row) const;

  const WorkloadMeans means_;
  const Comparison& comparison_ = means_.log.comparison();
  double started_ = means_.executor.clock();
  double overhead_ = 0;
};

}  // namespace allocswap
