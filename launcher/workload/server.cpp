#include "launcher/workload/server.h"

#include <algorithm>

#include "launcher/measure/fixed_length.h"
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
bool is_fair(const std::string& metric, const Comparison& comparison) {
  if (metric == kTime.name && comparison.first_run && comparison.first_run->load.ends_on_a_tick) return false;
  return !contains(Strings{kTime.name, kCpuTime.name, kCpuPerLoad.name}, metric) ||
         !has_fixed_length(comparison);
}

Strings names_for(WorkloadRequest::Judge judge) {
  if (judge == WorkloadRequest::kCpu) return {kCpuPerRequest.name, kCpuPerLoad.name};
  return {judge == WorkloadRequest::kRate      ? kThroughput.name
          : judge == WorkloadRequest::kLatency ? kLatencyName
                                               : kTime.name};
}

[[noreturn]] void refuse(WorkloadRequest::Judge judge, const LoadReport& load) {
  if (load.ends_on_a_tick && (judge == WorkloadRequest::kLoadTime || judge == WorkloadRequest::kRate))
    fail(
        "--metric: with --threads, the load's time moves in steps of 250 ms; leave that out, or judge by "
        "cpu");
  if (judge == WorkloadRequest::kLoadTime)
    fail("--metric time: the load runs for a fixed time; judge by throughput or cpu");
  if (judge == WorkloadRequest::kCpu)
    fail("--metric cpu: the server ignores SIGCHLD, so its workers' time is lost; judge by another metric");
  fail("--metric ", names_for(judge)[0], ": the load does not print that, or is none of ",
       join(known_load_tools(), ", "), "; write NAME:higher:REGEX or NAME:lower:REGEX");
}

}  // namespace

ServerWorkload::ServerWorkload(const WorkloadMeans& means, bool excuses_few_errors)
    : LocalWorkload(means, excuses_few_errors), metrics_(request_.printed_metrics) {
  if (metrics_.empty()) metrics_.push_back(kTime);
  metrics_.insert(metrics_.end(), {kCpuTime, kHeldMemory});
}

Traits ServerWorkload::traits() const {
  Traits traits{.metrics = metrics_,
                .memory = kHeldMemory,
                .weighed_memory = {kPeakMemory, kHeldMemory},
                .is_timed_whole = false,
                .has_fixed_length = has_fixed_length(comparison_),
                .server = {{.loads = {}, .idle = request_.idle}}};
  for (RunMetric& metric : traits.metrics) metric.is_fair = is_fair(metric.name, comparison_);
  // A server can save CPU time by waiting.
  for (const std::string& name : {kThroughput.name, kTime.name}) {
    const RunMetric* rate = find_metric(traits.metrics, name);
    if (!traits.rate && rate != nullptr && is_server_cpu(metrics_[0]) &&
        request_.judge == WorkloadRequest::kAuto)
      traits.rate = *rate;
  }
  return traits;
}

void ServerWorkload::learn_from(const RunResult& first, const RunResult& /*second*/) {
  // Memory stays last.
  const auto add = [&](const RunMetric& metric) {
    if (find_metric(metrics_, metric.name) == nullptr) metrics_.insert(metrics_.end() - 1, metric);
  };
  if (!std::isnan(first.cpu_seconds_under_load)) add(first.load.requests > 0 ? kCpuPerRequest : kCpuPerLoad);
  if (first.load.throughput > 0) add(kThroughput);
  if (const auto latency = latency_of(first.load)) add(*latency);
  if (request_.limits_latency && find_metric(metrics_, kLatencyName) == nullptr)
    fail("--max-latency: the load prints no latency that allocswap knows; use one of ",
         join(known_load_tools(), ", "), ", or give --metric 'latency:lower:REGEX'");
  if (request_.judge == WorkloadRequest::kLoadTime) add(kTime);
  add(comparison_.traits.memory);

  const bool is_chosen = request_.judge != WorkloadRequest::kAuto;
  if (!is_chosen && !request_.printed_metrics.empty()) return;
  for (const std::string& name : is_chosen ? names_for(request_.judge) : usual_judges()) {
    const auto found = std::find_if(metrics_.begin(), metrics_.end(),
                                    [&](const RunMetric& metric) { return metric.name == name; });
    if (found == metrics_.end() || !is_fair(name, comparison_)) continue;
    std::rotate(metrics_.begin(), found, found + 1);
    return;
  }
  if (is_chosen) refuse(request_.judge, first.load);
}

// Of a load that gives no count of its requests, only the times tell.
void ServerWorkload::end_round() {
  if (has_fixed_length(comparison_) != comparison_.traits.has_fixed_length) publish_traits();
}

std::unique_ptr<Workload> make_server(const WorkloadMeans& means) {
  return means.request.has_load ? std::make_unique<ServerWorkload>(means) : nullptr;
}

}  // namespace allocswap
