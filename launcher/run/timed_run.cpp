#include "launcher/run/timed_run.h"

#include <algorithm>
#include <cmath>

#include "launcher/system/interruption.h"
#include "support/clock.h"
#include "support/error.h"

namespace allocswap {

bool wait_for_end(const MonitoredRun& run, double seconds) {
  // A signal that lands just before a wait does not cut it short, so no wait is long.
  constexpr double kLongestWait = 0.25;
  for (const double deadline = now() + seconds;;) {
    const bool ended = run.wait(std::min(deadline - now(), kLongestWait));
    throw_if_interrupted();
    if (ended || now() >= deadline) return ended;
  }
}

RunResult collect(MonitoredRun& run, double seconds, bool ended) {
  const MonitorReport& report = run.abandon();
  RunResult result;
  result.use = report.use;
  result.span_seconds = report.use.seconds;
  result.waited_for_disk = report.read_from_disk && 4 * report.disk_samples > report.idle_samples;
  result.left_running = report.left_running;
  result.read_from_disk = report.read_from_disk;
  result.seconds = result.use.seconds = seconds;
  if (!ended) result.failure = {.kind = RunFailure::kTimeout, .seconds = seconds};
  result.mean_bytes = result.held_bytes =
      report.samples >= 3 ? report.mean_resident_bytes : report.use.peak_resident_bytes;
  result.wait_status = report.wait_status;
  result.output_hash = report.output_hash;
  result.log = last_lines(run.log(2000), 6);
  result.side_effect = report.left_its_group ? SideEffect{SideEffect::kLeavesGroup} : report.side_effect;
  // One sample may fall in the gap between two programs. Of very few, only "never idle" says anything.
  const bool is_telling = report.samples >= 5 || (report.samples >= 2 && report.idle_samples == 0);
  result.idle_share = is_telling ? std::max(report.idle_samples - 1.0, 0.0) / report.samples : NAN;
  result.busiest_program = report.busiest_program.data();
  result.busiest_has_file = report.busiest_has_file;
  result.most_processes = report.most_processes;
  result.most_threads = report.most_threads;
  if (!report.tracing) return result;
  result.unlisted_files = report.unlisted_files;
  Strings& files = result.written_files.emplace();
  for (const char* path = report.written_files.data(); *path != '\0'; path += files.back().size() + 1)
    files.emplace_back(path);
  return result;
}

RunResult run_to_end(RunPlan plan, const PrintedMetrics& metrics) {
  plan.log_stdout |= !metrics.empty();
  MonitoredRun run(plan);
  const double start = now();
  run.resume();
  const bool ended = wait_for_end(run, plan.timeout);
  RunResult result = collect(run, now() - start, ended);
  if (ended && !metrics.empty()) {
    result.failure = read_metrics(metrics, run.log(), result.metrics);
    if (result.failure) result.failure->wait_status = result.wait_status;
  }
  return result;
}

void run_check(const std::string& line, RunResult& checked) {
  if (line.empty()) return;
  const RunResult check = run_to_end({.command = Command::shell(line), .sample_interval = 1});
  checked.check_status = check.wait_status;
  checked.outputs[kOutputOfCheck] = check.output_hash;
  if (check.wait_status != 0 && !check.log.empty()) checked.log = check.log;
}

std::unique_ptr<MonitoredRun> run_shell_hook(std::string_view option, const std::string& line, int claim) {
  if (line.empty()) return nullptr;
  auto run = std::make_unique<MonitoredRun>(RunPlan{.command = Command::shell(line),
                                                    .claim = claim,
                                                    .log_stdout = true,
                                                    .spare_daemons = true,
                                                    .sample_interval = 1});
  run->resume();
  wait_for_end(*run, INFINITY);
  if (run->left_daemons()) return run;
  const RunResult result = collect(*run, 0);
  if (result.wait_status != 0) {
    fail("the ", option, " command failed with ", describe_status(result.wait_status),
         "; add '|| true' if that is fine\n", result.log);
  }
  return nullptr;
}

}  // namespace allocswap
