// Waiting for one run, and reading what it used.
#pragma once

#include "launcher/run/monitored_run.h"
#include "launcher/run/printed_metric.h"

namespace allocswap {

// True if it ended in time. Throws on an interruption.
bool wait_for_end(const MonitoredRun& run, double seconds);
// Ends the run, which has had `seconds`. If it has not ended by itself, it timed out.
RunResult collect(MonitoredRun& run, double seconds, bool ended = true);
RunResult run_to_end(RunPlan plan, const PrintedMetrics& metrics = {});
// Runs the shell line of --check, if there is one, and adds its status and its output to the run before it.
void run_check(const std::string& line, RunResult& checked);

// Runs the shell line of an option such as --prepare, and fails if that does. Returns null unless it leaves
// daemons, which live as long as the handle.
std::unique_ptr<MonitoredRun> run_shell_hook(std::string_view option, const std::string& line,
                                             int claim = -1);

}  // namespace allocswap
