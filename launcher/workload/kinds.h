// The kinds of workload. To add one, write its file and list it in kinds.cpp.
#pragma once

#include <memory>

#include "launcher/measure/log.h"
#include "launcher/measure/workload.h"
#include "launcher/workload/executor.h"

namespace allocswap {

// What the user said of the thing to compare.
struct WorkloadRequest {
  enum Judge { kAuto, kCpu, kRate, kLatency, kLoadTime };

  std::vector<RunMetric> printed_metrics = {};
  // The rest is for servers.
  bool has_load = false;
  Judge judge = kAuto;
  bool limits_latency = false;
  bool side_by_side = false;
  double soak = 0;
  double idle = 0;
  double slice = 0;  // 0 to choose one.
};

struct WorkloadMeans {
  Log& log;  // It must have its baseline.
  Executor& executor;
  WorkloadRequest request = {};
  uint64_t seed = 0;
  // Told before each round with null, and before each lone run with its row.
  std::function<void(double seconds_spent, double seconds_left, const Row* lone)> on_progress = {};
};

std::unique_ptr<Workload> make_workload(const WorkloadMeans& means);

}  // namespace allocswap
