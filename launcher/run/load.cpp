#include "launcher/run/load.h"

#include <functional>

#include "launcher/run/timed_run.h"
#include "launcher/system/placement.h"
#include "support/clock.h"

namespace allocswap {

bool Load::is_active() {
  return !ended_ && seconds_ < timeout_ && server_.survives(0, RunFailure::kEndedUnderLoad);
}

// A load that happens to share a processor with its server stays there, and is far slower than one that does
// not. So all loads start their turns in the same series of places.
void Load::resume() {
  std::optional<Placement> placement;
  if (turns_ > 0) placement.emplace(run_.members(), turns_);
  seen_ = now();
  if (turns_++ == 0) began_ = seen_;
  run_.resume();
}

void Load::wait(double seconds) {
  ended_ = wait_for_end(run_, seconds);
  count_until(now());
}

void Load::pause() {
  if (ended_) return;
  const double stopped = run_.pause();
  // Requests that are under way would otherwise be served for free, in the next server's turn.
  count_until(std::max(stopped, server_.await_rest()));
  was_paused_ = true;
  ended_ = run_.wait(0);
}

RunResult Load::finish(const PrintedMetrics& metrics) {
  RunResult result;
  result.seconds = seconds_;
  result.span_seconds = seen_ - began_;
  result.cpu_seconds_under_load = server_.cpu_seconds() - cpu_before_;
  const int status = run_.abandon().wait_status;
  const std::string output = run_.log();
  LoadReport& report = result.load = read_load_report(output, server_.load_line());
  if (was_paused_) {
    // The tool's own clock ran on through the pauses.
    report.throughput *= result.span_seconds / seconds_;
    report.mean_latency = report.tail_latency = NAN;
  }
  // A dying server takes a moment longer than the load that it breaks.
  if (server_.survives(status != 0 || report.errors > 0 ? 0.1 : 0, RunFailure::kEndedUnderLoad)) {
    server_.failure = !ended_       ? RunFailure{.kind = RunFailure::kLoadTimeout, .seconds = timeout_}
                      : status != 0 ? RunFailure{RunFailure::kLoadStatus, status}
                      : report.requests == 0 ? RunFailure{RunFailure::kNoRequests}
                                             : read_metrics(metrics, output, result.metrics);
  }
  if (server_.failure || report.errors > 0) result.log = last_lines(output, 6);
  return result;
}

RunResult mean_of_loads(const std::vector<RunResult>& loads) {
  const auto mean_of = [&](auto figure) {
    double sum = 0;
    for (const RunResult& load : loads) sum += figure(load);
    return sum / static_cast<double>(loads.size());
  };
  RunResult mean = loads.back();
  mean.seconds = mean_of(std::mem_fn(&RunResult::seconds));
  mean.span_seconds = mean_of(std::mem_fn(&RunResult::span_seconds));
  mean.cpu_seconds_under_load = mean_of(std::mem_fn(&RunResult::cpu_seconds_under_load));
  for (const auto figure :
       {&LoadReport::requests, &LoadReport::throughput, &LoadReport::mean_latency, &LoadReport::tail_latency})
    mean.load.*figure = mean_of([&](const RunResult& load) { return load.load.*figure; });
  for (size_t index = 0; index < mean.metrics.size(); ++index)
    mean.metrics[index] = mean_of([&](const RunResult& load) { return load.metrics[index]; });
  return mean;
}

}  // namespace allocswap
