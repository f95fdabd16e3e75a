// A server under a load. This kind starts one server at a time, for one load.
#pragma once

#include "launcher/workload/local_workload.h"

namespace allocswap {

class ServerWorkload : public LocalWorkload {
 public:
  explicit ServerWorkload(const WorkloadMeans& means, bool excuses_few_errors = true);

 protected:
  [[nodiscard]] Traits traits() const override;
  // Adds the figures that the runs show to be there, and puts the deciding one first.
  void learn_from(const RunResult& first, const RunResult& second) final;
  [[nodiscard]] ScheduleChanged choose_schedule(const Row& /*row*/, const RunResult& /*plain*/,
                                                const RunResult* /*traced*/) const override {
    return {{ScheduleReason::kServer}};
  }
  void end_round() final;
  // The names of the metrics to decide by, unless the user chooses. The best comes first.
  [[nodiscard]] virtual Strings usual_judges() const {
    return {kTime.name, kThroughput.name, kCpuPerRequest.name, kCpuPerLoad.name};
  }

  std::vector<RunMetric> metrics_;
};

}  // namespace allocswap
