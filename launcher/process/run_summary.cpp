#include "launcher/process/run_summary.h"

#include <algorithm>
#include <cmath>

#include "launcher/backend/library.h"
#include "launcher/process/environment.h"
#include "support/clock.h"

namespace allocswap {

RunSummary summarise(const Snapshot& snapshot) {
  RunSummary summary;
  summary.command = snapshot.command;
  summary.spec = snapshot.spec;
  summary.processes = snapshot.processes;
  summary.losses = snapshot.losses;
  summary.binding = snapshot.binding;
  summary.use.seconds = std::max(now() - snapshot.started, 0.0);
  summary.start_time = std::round(static_cast<double>(std::time(nullptr)) - summary.use.seconds);
  for (const TimelinePoint& point : snapshot.timeline) {
    summary.use.peak_resident_bytes = std::max(summary.use.peak_resident_bytes, point.resident_bytes);
  }
  for (const ProcessSummary& process : snapshot.processes) {
    if (summary.allocator_titles.contains(process.allocator)) continue;
    const bool built_in = process.allocator == process.program;
    summary.allocator_titles[process.allocator] =
        built_in ? "its own malloc, not counted" : allocator_title(process.allocator);
  }
  return summary;
}

double live_bytes_of(const Snapshot& snapshot, const std::vector<ProcessStatus>& living) {
  std::map<int, double> latest;  // After exec, only the newest image of a process holds memory.
  for (const ProcessSummary& process : snapshot.processes) latest[process.pid] = process.live_bytes;
  double sum = 0;
  for (const ProcessStatus& process : living) sum += latest[process.pid];
  return sum;
}

std::string own_heap_note(const RunSummary& summary, const Strings& command) {
  const bool runs_python = std::any_of(
      summary.processes.begin(), summary.processes.end(),
      [](const ProcessSummary& process) { return base_name(process.program).starts_with("python"); });
  if (!runs_python || !inherited_variable("PYTHONMALLOC").empty() ||
      contains(join(command, " "), "PYTHONMALLOC="))
    return "";
  return "Python keeps small objects in a heap of its own; with PYTHONMALLOC=malloc they reach the allocator "
         "too.";
}

}  // namespace allocswap
