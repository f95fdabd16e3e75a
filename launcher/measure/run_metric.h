#pragma once

#include <cmath>
#include <functional>

#include "launcher/run/run_result.h"

namespace allocswap {

// A figure of each run that variants are compared by.
struct RunMetric {
  enum Unit { kSeconds, kBytes, kCount, kPrinted };

  std::string name;  // Its key in the JSON.
  Unit unit;
  std::function<double(const RunResult&)> of;
  bool higher_is_better = false;

  // The logarithm of their ratio. Above 0, `run` is the better.
  [[nodiscard]] double gain(const RunResult& run, const RunResult& partner) const {
    return std::log(of(run) / of(partner)) * (higher_is_better ? 1 : -1);
  }
};

inline const RunMetric kTime{"time", RunMetric::kSeconds, &RunResult::seconds};
inline const RunMetric kCpuTime{"server CPU", RunMetric::kSeconds,
                                [](const RunResult& run) { return run.use.cpu_seconds(); }};
inline const RunMetric kUserTime{"user", RunMetric::kSeconds,
                                 [](const RunResult& run) { return run.use.user_seconds; }};
inline const RunMetric kSystemTime{"system", RunMetric::kSeconds,
                                   [](const RunResult& run) { return run.use.system_seconds; }};
inline const RunMetric kFaults{"faults", RunMetric::kCount,
                               [](const RunResult& run) { return run.use.faults(); }};
inline const RunMetric kPeakMemory{"peak memory", RunMetric::kBytes,
                                   [](const RunResult& run) { return run.use.peak_resident_bytes; }};
inline const RunMetric kMeanMemory{"mean memory", RunMetric::kBytes, &RunResult::mean_bytes};
inline const RunMetric kHeldMemory{"held memory", RunMetric::kBytes, &RunResult::held_bytes};

}  // namespace allocswap
