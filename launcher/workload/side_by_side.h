// Servers that are up together, each on a port of its own. A round is one start of each, with several loads.
// In lockstep, those run in slices.
#pragma once

#include "launcher/workload/server.h"

namespace allocswap {

class SideBySideWorkload : public ServerWorkload {
 public:
  explicit SideBySideWorkload(const WorkloadMeans& means, bool excuses_few_errors = false);

  void admit(const Row& row) final;
  [[nodiscard]] double cost_of(const Row& row) const override;
  [[nodiscard]] double cost_of_round(const Row& reference, const Rows& rows) const override;

 protected:
  // The servers idle together, soak together, and share a load's fixed time.
  struct Cost {
    double own, shared;
  };

  [[nodiscard]] Traits traits() const override;
  [[nodiscard]] ScheduleChanged choose_schedule(const Row& row, const RunResult& plain,
                                                const RunResult* traced) const override;
  [[nodiscard]] bool are_together() const final;
  std::vector<RunResult> run_together(const Rows& rows, double rest) final;
  std::optional<ScheduleChanged> find_trouble(const Row& row, const RunResult& run,
                                              const Rows& round) override;
  [[nodiscard]] Strings usual_judges() const final {
    return {kCpuPerRequest.name, kCpuPerLoad.name, kThroughput.name, kTime.name};
  }

  // The same for every round of one schedule, so that all rounds weigh alike.
  [[nodiscard]] virtual LoadPlan plan_loads() const;
  [[nodiscard]] double length_of_slice(double longest) const;
  // True if slices would distort a figure that was asked for.
  [[nodiscard]] bool needs_whole_loads() const {
    return !request_.printed_metrics.empty() || metrics_[0].name == kLatencyName;
  }
  [[nodiscard]] Cost split_cost(const Row& row) const;
  [[nodiscard]] double cost_in_groups(const Row& reference, const Rows& rows, size_t groups) const;

 private:
  [[nodiscard]] size_t count_whole_loads(const Rows& rows, double seconds_each,
                                         double seconds_of_round) const;

  double spent_on_latency_ = 0;
};

}  // namespace allocswap
