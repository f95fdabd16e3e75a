#include "launcher/measure/serving.h"

#include <algorithm>

#include "launcher/measure/pitfalls.h"
#include "support/error.h"

namespace allocswap {
namespace {

std::optional<RunMetric> latency_of(const LoadReport& report) {
  if (report.tail_latency > 0 && !report.tail.empty())
    return {{kLatencyName, RunMetric::kSeconds, [](const RunResult& run) { return run.load.tail_latency; },
             false, cat(report.tail, " latency")}};
  if (report.mean_latency > 0)
    return {{kLatencyName, RunMetric::kSeconds, [](const RunResult& run) { return run.load.mean_latency; },
             false, "mean latency"}};
  return std::nullopt;
}

// In a fixed time a faster server does more, so whatever is counted for each load is unfair to it.
void set_fixed_length(Comparison& comparison, bool is_fixed) {
  comparison.load_has_fixed_length = is_fixed;
  for (RunMetric& metric : comparison.metrics) {
    if (contains(Strings{kTime.name, kCpuTime.name, kCpuPerLoad.name}, metric.name))
      metric.is_fair = !is_fixed;
  }
}

// The best first.
Strings judges(const Comparison& comparison) {
  const ServerMethod& method = comparison.method.server;
  switch (method.judge) {
    case ServerMethod::kCpu:
      return {kCpuPerRequest.name, kCpuPerLoad.name};
    case ServerMethod::kRate:
      return {kThroughput.name};
    case ServerMethod::kLatency:
      return {kLatencyName};
    case ServerMethod::kLoadTime:
      return {kTime.name};
    default:
      if (!method.side_by_side) return {kTime.name, kThroughput.name, kCpuPerRequest.name};
      return {kCpuPerRequest.name, kCpuPerLoad.name, kThroughput.name, kTime.name};
  }
}

}  // namespace

void choose_server_metrics(Comparison& comparison, const RunResult& first, const RunResult& second) {
  const ServerMethod& method = comparison.method.server;
  std::vector<RunMetric>& metrics = comparison.metrics;
  const bool user_decides = metrics[0].unit == RunMetric::kPrinted && method.judge == ServerMethod::kAuto;
  // The whole life of a server that gets several loads is no unit of work.
  std::erase_if(metrics,
                [&](const RunMetric& metric) { return method.side_by_side && metric.name == kCpuTime.name; });
  // Memory stays last.
  const auto add = [&](const RunMetric& metric) {
    if (comparison.find_metric(metric.name) == nullptr) metrics.insert(metrics.end() - 1, metric);
  };
  if (!std::isnan(first.cpu_seconds_under_load)) add(first.load.requests > 0 ? kCpuPerRequest : kCpuPerLoad);
  if (first.load.throughput > 0) add(kThroughput);
  if (const auto latency = latency_of(first.load)) add(*latency);
  if (method.judge == ServerMethod::kLoadTime) add(kTime);
  if (comparison.is_soak()) add(kMemoryLevel);
  constexpr double kRoundingOfACount = 0.001;
  set_fixed_length(comparison, std::abs(first.load.requests / second.load.requests - 1) > kRoundingOfACount ||
                                   first.load.has_fixed_length);
  if (user_decides) return;
  for (const std::string& name : judges(comparison)) {
    const auto found = std::find_if(metrics.begin(), metrics.end(), [&](const RunMetric& metric) {
      return metric.name == name && metric.is_fair;
    });
    if (found == metrics.end()) continue;
    std::rotate(metrics.begin(), found, found + 1);
    return;
  }
  if (method.judge == ServerMethod::kLoadTime)
    fail("--metric time: the load runs for a fixed time; judge by throughput or cpu");
  if (method.judge == ServerMethod::kCpu)
    fail("--metric cpu: the server ignores SIGCHLD, so its workers' time is lost; judge by another metric");
  if (method.judge != ServerMethod::kAuto)
    fail("--metric ", judges(comparison)[0], ": the load does not print that, or is none of ",
         join(known_load_tools(), ", "), "; write NAME:higher:REGEX or NAME:lower:REGEX");
}

void watch_load_length(Comparison& comparison) {
  if (comparison.first_run->load.tool.empty() && comparison.schedule == Schedule::kSequential)
    set_fixed_length(comparison, has_fixed_length(comparison));
}

bool needs_whole_loads(const Comparison& comparison) {
  return !comparison.first_run->metrics.empty() || comparison.metrics[0].name == kLatencyName;
}

LoadPlan plan_loads(const Comparison& comparison) {
  // Many starts show the luck of a start, and long ones waste less on starting.
  constexpr double kStartsInATable = 48, kStartsInASearch = 150, kMostLoads = 50;
  // A request that is under way when its slice ends and waits for a disk is served for free, so those must be
  // few.
  constexpr double kShortestSlice = 0.01, kLongestSlice = 0.25, kRequestsInASlice = 20;
  // No server of a soak may rest for as long as a purge timer takes.
  constexpr double kLongestSliceOfASoak = 0.02;
  constexpr double kServersSharingALoad = 3;
  const Method& method = comparison.method;
  LoadPlan plan{.warmups = method.warmup, .soak = method.server.soak};
  if (!comparison.plan) return plan;
  const RunResult& first = *comparison.first_run;
  // Loads that run at once crowd each other out, which hides a fight over an allocator's locks.
  const bool is_sliced = plan.soak > 0
                             ? !needs_whole_loads(comparison) && method.schedule != Schedule::kSequential
                             : comparison.schedule == Schedule::kLockstep;
  if (is_sliced) {
    plan.slice = method.server.slice > 0
                     ? method.server.slice
                     : std::fmin(std::fmax(kShortestSlice, kRequestsInASlice * first.load.mean_latency),
                                 plan.soak > 0 ? kLongestSliceOfASoak : kLongestSlice);
  }
  if (method.runs > 0 || plan.soak > 0) return plan;
  const double share = method.budget / (comparison.candidates_tried ? kStartsInASearch : kStartsInATable);
  const double setup = comparison.plan->seconds_per_run - first.seconds - method.server.idle / 2;
  const double load =
      first.seconds / (plan.slice > 0 && comparison.load_has_fixed_length ? kServersSharingALoad : 1);
  plan.loads = static_cast<size_t>(
      std::clamp(std::max(share - setup, std::min(setup, 2 * share - setup)) / load, 1.0, kMostLoads));
  if (plan.warmups == 0 && plan.loads >= 3) {
    ++plan.warmups;
    --plan.loads;
  }
  return plan;
}

}  // namespace allocswap
