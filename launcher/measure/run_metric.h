#pragma once

#include <algorithm>
#include <cmath>
#include <functional>

#include "launcher/measure/memory_trend.h"

namespace allocswap {

// A figure of each run that variants are compared by.
struct RunMetric {
  enum Unit { kSeconds, kBytes, kCount, kPrinted };

  std::string name;  // Its key in the JSON.
  Unit unit;
  std::function<double(const RunResult&)> of;
  bool higher_is_better = false;
  std::string title = {};  // In tables, if that is not its name.
  bool is_fair = true;     // False where variants do different amounts of work, and it gives no ratio.
  // For a figure of a long run: by what share of itself that one run leaves it in doubt.
  double (*swing)(const RunResult&) = nullptr;

  // The logarithm of their ratio. Above 0, `run` is the better.
  [[nodiscard]] double gain(const RunResult& run, const RunResult& partner) const {
    return is_fair ? std::log(of(run) / of(partner)) * (higher_is_better ? 1 : -1) : NAN;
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
inline const RunMetric kMemoryLevel{
    .name = "memory level",
    .unit = RunMetric::kBytes,
    .of = [](const RunResult& run) { return memory_level(*run.history).value; },
    .swing =
        [](const RunResult& run) {
          const Mean level = memory_level(*run.history);
          return level.margin / level.value;
        }};
// A server's, over its loads alone.
inline const RunMetric kCpuPerLoad{"CPU per load", RunMetric::kSeconds, &RunResult::cpu_seconds_under_load,
                                   false, "CPU/load"};
inline const RunMetric kCpuPerRequest{
    "CPU per request", RunMetric::kSeconds,
    [](const RunResult& run) { return run.cpu_seconds_under_load / run.load.requests; }, false,
    "CPU/request"};
inline const RunMetric kThroughput{"throughput", RunMetric::kPrinted,
                                   [](const RunResult& run) { return run.load.throughput; }, true,
                                   "requests/s"};
// Which latency there is depends on the load.
inline constexpr const char* kLatencyName = "latency";

// Of a run that has several inputs.
inline RunMetric on_input(RunMetric metric, size_t input) {
  metric.of = [of = metric.of, input](const RunResult& run) { return of(run.parts.at(input)); };
  return metric;
}

// Null if it is not among them.
inline const RunMetric* find_metric(const std::vector<RunMetric>& metrics, std::string_view name) {
  const auto found = std::find_if(metrics.begin(), metrics.end(),
                                  [&](const RunMetric& metric) { return metric.name == name; });
  return found != metrics.end() ? &*found : nullptr;
}

inline bool is_server_cpu(const RunMetric& metric) {
  return metric.name == kCpuPerRequest.name || metric.name == kCpuPerLoad.name;
}

}  // namespace allocswap
