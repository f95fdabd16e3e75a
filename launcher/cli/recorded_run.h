// Runs the user's program once under a recording, for --stats and profile.
#pragma once

#include "launcher/cli/run_options.h"
#include "launcher/run/foreground.h"
#include "launcher/run/metrics_server.h"
#include "profiler/analysis/symbolizer.h"
#include "profiler/recording/recording.h"

namespace allocswap {

struct RecordedRun {
  ForegroundRun run;
  Snapshot snapshot;
  RunSummary summary;
};

struct RecordingPlan {
  recording::Mode mode = recording::Mode::kCount;
  uint64_t sample_interval = 0;
  Symbolizer* symbolizer = nullptr;  // Holds the program's files while it runs.
  std::optional<ListenAddress> listen = {};
};

RecordedRun record_run(const SwapRequest& request, const Target& target, const RecordingPlan& plan);

// It tells of the damage if the program has written over the header.
Snapshot last_snapshot(const Recording& recording);

Option debug_folder_option(Strings& folders);

// Runs `report`. If that fails, says so, and still ends as the program did unless the program succeeded.
int report_and_end(int wait_status, const std::function<void()>& report);

}  // namespace allocswap
