#include "launcher/cli/recorded_run.h"

#include <csignal>
#include <set>

#include "launcher/process/run_summary.h"
#include "support/error.h"
#include "support/escape.h"
#include "support/quantity.h"
#include "support/terminal.h"

namespace allocswap {
namespace {

Strings coverage_notes(const RecordedRun& recorded, const Launch& launch) {
  if (!launch.obstacle.empty()) return {cat("Not covered: ", launch.obstacle, ".")};
  if (recorded.snapshot.processes.empty()) return {"No process took the preload, so nothing was counted."};
  std::set<int> running;
  for (const ProcessSummary& process : recorded.snapshot.processes) {
    const auto status = read_process_status(process.pid);
    if (status && status->state != 'Z' && read_link(cat("/proc/", process.pid, "/exe")) == process.program)
      running.insert(process.pid);
  }
  if (running.empty()) return {};
  return {cat(plural(running.size(), "process"), " (pid ", *running.begin(),
              running.size() > 1 ? " and more" : "",
              ") outlived the command, and counted only up to now; --wait waits for daemons.")};
}

}  // namespace

Option debug_folder_option(Strings& folders) {
  return {"debug-dir", 0, "DIR", "also look for debug files in DIR/.build-id",
          [&folders](const std::string& value) {
            if (access(value.c_str(), X_OK) != 0) fail_with_errno("--debug-dir: cannot use '", value, "'");
            folders.push_back(value);
          }};
}

RecordedRun record_run(const SwapRequest& request, const Target& target, recording::Mode mode) {
  std::optional<Recording> recording;
  try {
    recording.emplace(mode, shell_join(request.command), request.spec.text());
  } catch (const Error& error) {
    if (request.launch.strict) throw;
    warn(cat(error.what(), "; the program runs unrecorded"));
  }
  LaunchOptions options = request.launch;
  options.recording = recording ? recording->address() : "";
  options.sample = mode != recording::Mode::kCount;
  const Launch launch = prepare_launch(request.spec, target, options);
  for (const std::string& note : launch.notes) warn(note);
  if (!recording) execute(launch.command(target));

  RecordedRun recorded;
  recorded.run =
      run_in_foreground(launch.command(target), request.wait_for_descendants,
                        [&](const std::vector<ProcessStatus>& living, const MemoryUse& memory) {
                          if (!options.sample || memory.resident == 0 || !recording->is_intact()) return;
                          recording->add_to_timeline(
                              live_bytes_of(recording->read(Detail::kProcesses), living), memory.resident);
                        });
  if (recording->is_intact()) {
    recorded.snapshot = recording->read(Detail::kSites);
  } else {
    recorded.snapshot.losses.damaged_records = 1;
  }
  recorded.summary = summarise(recorded.snapshot);
  recorded.summary.command = shell_join(request.command);
  recorded.summary.spec = request.spec.text();
  recorded.summary.use = recorded.run.use;
  recorded.summary.exit_code = exit_code_of(recorded.run.wait_status);
  recorded.summary.notes = coverage_notes(recorded, launch);
  if (std::string note = own_heap_note(recorded.summary, request.command); !note.empty())
    recorded.summary.notes.push_back(std::move(note));
  const int code = *recorded.summary.exit_code;
  if ((code == 128 + SIGSEGV || code == 128 + SIGABRT) && launch.library &&
      !launch.library->description->is_libc()) {
    recorded.summary.notes.emplace_back(
        "The program crashed on a swapped allocator. If it loads plugins with RTLD_DEEPBIND, only glibc is "
        "compatible: try again with no --backend.");
  }
  return recorded;
}

int report_and_end(int wait_status, const std::function<void()>& report) {
  try {
    report();
  } catch (const Error& error) {
    if (wait_status == 0) throw;
    warn(error.what());
  }
  return end_like(wait_status);
}

}  // namespace allocswap
