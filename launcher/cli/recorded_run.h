// Runs the user's program once under a recording, for --stats and profile.
#pragma once

#include "launcher/cli/run_options.h"
#include "launcher/live/metrics_server.h"
#include "launcher/run/foreground.h"
#include "profiler/analysis/symbolizer.h"
#include "profiler/recording/recording.h"

namespace allocswap {

struct RecordedRun {
  ForegroundRun run;
  Snapshot snapshot;
  RunSummary summary;
  std::string failure;  // Of our own, to be told after the report.
};

struct RecordingPlan {
  recording::Mode mode = recording::Mode::kCount;
  uint64_t sample_interval = 0;
  bool checks_leaks = false, keeps_interpreter_frames = false;
  Strings debug_folders = {};
  std::function<void(pid_t program)> on_start = [](pid_t) {};
  // While call stacks are recorded: the recording, and a fresh snapshot of its processes.
  std::function<void(const Recording&, const Snapshot&)> on_look = {};
  std::optional<ListenAddress> listen = {};

  void write_to(recording::Header& header) const {
    header.sample_interval = sample_interval;
    header.leak_checkers_pulse = header.checks_leaks = checks_leaks ? 1 : 0;
    header.keeps_interpreter_frames = keeps_interpreter_frames ? 1 : 0;
  }
};

RecordedRun record_run(const SwapRequest& request, const Target& target, const RecordingPlan& plan);

// It tells of the damage if the program has written over the header.
Snapshot last_snapshot(const Recording& recording);

Option debug_folder_option(Strings& folders);

// Runs `report`. If that fails, says so, and still ends as the program did unless the program succeeded.
int report_and_end(const RecordedRun& recorded, const std::function<void()>& report);

}  // namespace allocswap
