#include "launcher/cli/recorded_run.h"

#include <sys/wait.h>

#include <algorithm>

#include "launcher/census/census_taker.h"
#include "launcher/memory/memory_watch.h"
#include "launcher/report/launch_text.h"
#include "launcher/report/run_text.h"
#include "launcher/run/archivist.h"
#include "launcher/run/run_summary.h"
#include "support/error.h"
#include "support/escape.h"
#include "support/terminal.h"

namespace allocswap {

Option debug_folder_option(Strings& folders) {
  return repeatable({"debug-dir", 0, "DIR", "also look for debug files under DIR, by build id",
                     [&folders](const std::string& value) {
                       if (access(value.c_str(), X_OK) != 0)
                         fail_with_errno("--debug-dir: cannot use '", value, "'");
                       folders.push_back(value);
                     }});
}

Snapshot last_snapshot(const Recording& recording) {
  if (recording.is_intact()) return recording.read(Detail::kSites);
  Snapshot nothing;
  nothing.losses.damaged_records = 1;
  return nothing;
}

RecordedRun record_run(const SwapRequest& request, const Target& target, const RecordingPlan& plan) {
  std::optional<Recording> recording;
  try {
    recording.emplace(plan.mode, shell_join(request.command), request.spec.text());
    plan.write_to(recording->header());
  } catch (const Error& error) {
    if (request.strict || plan.listen || plan.checks_leaks) throw;
    warn(cat(error.what(), "; the program runs unrecorded"));
  }
  LaunchOptions options = request.launch;
  options.recording = recording ? recording->address() : "";
  options.sample = plan.mode != recording::Mode::kCount;
  const Launch launch = prepare_launch(request.spec, target, options);
  announce(launch, request.strict);
  if (!recording) execute(launch.command(target));

  std::optional<MetricsServer> server;
  if (plan.listen) server.emplace(*plan.listen, *recording);
  RecordedRun recorded;
  MemoryWatch watch(*recording);
  Archivist archivist(*recording);
  census::CensusTaker census(*recording, plan.debug_folders);
  const auto start = [&](pid_t program) {
    plan.on_start(program);
    if (options.sample) census.start();
  };
  const auto look = [&](const TreeSampler::Sample& sample) {
    if (options.sample && sample.resident_bytes != 0 && recording->is_intact()) {
      const Snapshot snapshot = recording->read(Detail::kProcesses);
      watch.look(sample, snapshot);
      plan.on_look(*recording, snapshot);
    }
    census.look(sample.processes, sample.resident_bytes, watch.saw_it_waiting());
    if (const std::unique_lock idle(census.records(), std::try_to_lock); idle) archivist.look();
    return watch.saw_it_waiting();
  };
  recorded.run =
      run_in_foreground(launch.command(target), request.wait_for_descendants, {start, look, options.sample});
  census.stop();
  if (server) recorded.failure = server->stop();
  recorded.snapshot = last_snapshot(*recording);
  recorded.summary = summarise(recorded.snapshot);
  recorded.summary.command = shell_join(request.command);
  recorded.summary.spec = request.spec.text();
  add_resource_use(recorded.summary, recorded.run.use, recorded.run.wait_status);
  // A wrapper, such as timeout or a shell, turns the signal into a status.
  constexpr std::array kStatusesOfStop{124, 128 + SIGINT, 128 + SIGKILL, 128 + SIGTERM};
  recorded.summary.was_stopped =
      recorded.run.was_stopped || WIFSIGNALED(recorded.run.wait_status) ||
      std::count(kStatusesOfStop.begin(), kStatusesOfStop.end(), recorded.summary.exit_code) > 0;
  recorded.summary.notes = notes_on_run(recorded.summary, launch, request.command, options.only);
  return recorded;
}

int report_and_end(const RecordedRun& recorded, const std::function<void()>& report) {
  const int wait_status = recorded.run.wait_status;
  try {
    report();
    if (!recorded.failure.empty()) fail(recorded.failure);
  } catch (const Error& error) {
    if (wait_status == 0) throw;
    warn(error.what());
  }
  return end_like(wait_status);
}

}  // namespace allocswap
