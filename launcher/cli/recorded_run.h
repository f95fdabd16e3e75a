// Runs the user's program once under a recording, for --stats and profile.
#pragma once

#include "launcher/cli/run_options.h"
#include "launcher/run/foreground.h"
#include "profiler/recording/recording.h"

namespace allocswap {

struct RecordedRun {
  ForegroundRun run;
  Snapshot snapshot;
  RunSummary summary;
};

RecordedRun record_run(const SwapRequest& request, const Target& target, recording::Mode mode);

Option debug_folder_option(Strings& folders);

// Runs `report`. If that fails, says so, and still ends as the program did unless the program succeeded.
int report_and_end(int wait_status, const std::function<void()>& report);

}  // namespace allocswap
