#include "launcher/report/run_text.h"

#include "launcher/report/launch_text.h"
#include "launcher/run/run_summary.h"
#include "profiler/export/summary_text.h"
#include "support/escape.h"
#include "support/quantity.h"

namespace allocswap {

std::string describe(const RunFailure& failure) {
  const std::string status = describe_status(failure.wait_status);
  const std::string time = format_duration(failure.seconds);
  const auto ended = [&](const char* when) {
    return cat("ended with ", status, when,
               failure.wait_status == 0 ? "; keep the server in the foreground" : "");
  };
  switch (failure.kind) {
    case RunFailure::kStatus:
      return cat("failed with ", status);
    case RunFailure::kTimeout:
      return cat("timed out after ", time);
    case RunFailure::kNotReady:
      return cat("was not ready after ", time, "; check --ready, or raise --ready-timeout");
    case RunFailure::kEndedBeforeReady:
      return ended(" before it was ready");
    case RunFailure::kEndedUnderLoad:
      return ended(" under the load");
    case RunFailure::kEndedWhileIdle:
      return ended(" while idle");
    case RunFailure::kLoadTimeout:
      return cat("had a load that timed out after ", time);
    case RunFailure::kLoadStatus:
      return cat("had a load that failed with ", status);
    case RunFailure::kLoadErrors:
      return cat("had a load that reported ", plural(std::llround(failure.errors), "error"));
    case RunFailure::kCheck:
      return cat("did not pass --check, which ended with ", status);
    case RunFailure::kNoRequests:
      return "had a load that completed no request";
    default:
      return cat(failure.wait_status != 0 ? cat("failed with ", status, ", and ") : "",
                 "gave no number above 0 for --metric ", failure.metric, "; check its pattern");
  }
}

std::string describe(const SideEffect& effect) {
  switch (effect.kind) {
    case SideEffect::kWritesFile:
      return cat("writes ", effect.path.data());
    case SideEffect::kRemovesFiles:
      return "renames or removes files";
    case SideEffect::kCreatesFiles:
      return "creates files";
    case SideEffect::kChangesFiles:
      return "changes files";
    case SideEffect::kTakesLock:
      return "takes a lock";
    case SideEffect::kUsesSocket:
      return "uses a socket";
    case SideEffect::kSharesMemory:
      return "shares memory or queues with other programs";
    case SideEffect::kSendsSignal:
      return "sends a signal to another program";
    case SideEffect::kLeavesGroup:
      return "has a process that keeps running while its group is stopped";
    default:
      return "cannot be traced here, so we cannot tell what it touches";
  }
}

Strings notes_on_reach(const RunSummary& summary, const Strings& command) {
  constexpr size_t kMostNamed = 8;
  Strings notes;
  for (const auto& [program, kind, runs] : summary.left_out) {
    if (notes.size() == kMostNamed) {
      notes.emplace_back("More programs were left out; 'allocswap --export-json FILE COMMAND' lists them.");
      break;
    }
    notes.push_back(cat("Left out", runs > 1 ? cat(" ", runs, " times") : "", ": ",
                        describe(Obstacle(kind, program)), "."));
  }
  const bool python_hides = hides_objects_in_python(summary, command);
  // A profile has a finding for it.
  if (summary.outside_malloc_bytes > 0 && summary.use.private_bytes > 0) {
    const double share = summary.outside_malloc_bytes / summary.use.private_bytes;
    notes.push_back(cat(
        share >= 0.99 ? "Nearly all" : cat("At least ", format_percent(share)),
        " of the program's private memory never passed through malloc, so no allocator can change that part.",
        python_hides
            ? ""
            : cat(" ", advice_on_own_heap(summary.processes)
                           .value_or("'allocswap profile' shows where it comes from. Look for an option "
                                     "that sizes the program's own heap, or that makes it use malloc."))));
  }
  if (python_hides)
    notes.emplace_back(
        "Python keeps small objects in a heap of its own; with PYTHONMALLOC=malloc they reach the allocator "
        "too.");
  return notes;
}

Strings notes_on_run(const RunSummary& summary, const Launch& launch, const Strings& command,
                     const Strings& only) {
  Strings notes = notes_on_reach(summary, command);
  if (!launch.reaches_program()) {
    notes.insert(notes.begin(), cat("Not covered: ", describe(*launch.obstacle), "."));
  } else if (summary.processes.empty()) {
    notes.push_back(
        only.empty() || !notes.empty()
            ? "No process took the preload, so nothing was counted."
            : cat("No program matched --only ", shell_join(only),
                  ", so nothing was counted. Without --only, --stats lists the programs that run."));
  }
  if (const std::set<int> running = still_running(summary); !running.empty()) {
    notes.push_back(cat(plural(running.size(), "process"), " (pid ", *running.begin(),
                        running.size() > 1 ? " and more" : "",
                        ") outlived the command, and counted only up to now; --wait waits for daemons."));
  }
  if (summary.use.turns_huge_pages_off && launch.wants_huge_pages) notes.emplace_back(kTurnsHugePagesOff);
  const int signal = summary.exit_code.value_or(0) - 128;
  if ((signal == SIGSEGV || signal == SIGABRT) && launch.reaches_program() && launch.library &&
      !launch.library->description->is_libc()) {
    notes.emplace_back(
        "The program crashed on a swapped allocator. Try +align16; if it crashes there too, but not with no "
        "--backend, it may have a memory error that glibc forgives.");
  }
  return notes;
}

}  // namespace allocswap
