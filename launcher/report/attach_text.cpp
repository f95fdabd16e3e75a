#include "launcher/report/attach_text.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>

#include "support/quantity.h"

namespace allocswap {
namespace {

constexpr const char* kRestartIt = "; start it under 'allocswap profile' instead";

// One sentence for each reason.
void add_refusals(const std::vector<VisitResult>& results, std::string_view heading, Strings& notes) {
  std::map<Refusal::Kind, std::vector<Refusal>> by_kind;
  for (const auto& [refusal, pause] : results) {
    if (refusal.kind != Refusal::kNone && refusal.kind != Refusal::kEnded)
      by_kind[refusal.kind].push_back(refusal);
  }
  for (const auto& [kind, refusals] : by_kind) {
    notes.push_back(cat(heading, " process ", refusals[0].pid,
                        refusals.size() > 1 ? cat(" and ", refusals.size() - 1, " more like it") : "", ": ",
                        describe(refusals[0]), "."));
  }
}

}  // namespace

std::string describe(const Refusal& refusal) {
  switch (refusal.kind) {
    case Refusal::kOtherUser:
      return "it belongs to another user or group; run this with sudo, or with CAP_SYS_PTRACE in a container";
    case Refusal::kNotDumpable:
      return "it is not dumpable, as it changed its user or set PR_SET_DUMPABLE to 0; run this with sudo";
    case Refusal::kYama:
      return cat("kernel.yama.ptrace_scope is ", refusal.number,
                 refusal.number < 3 ? "; run this with sudo, or set that to 0 with sysctl"
                                    : cat(", which forbids it to everyone until a reboot", kRestartIt));
    case Refusal::kTraced:
      return cat("process ", refusal.number, " is tracing it; end that debugger or tracer first");
    case Refusal::kForbidden:
      return cat("ptrace or pidfd_getfd was refused (", std::strerror(refusal.number),
                 "); they need Linux 5.6, CAP_SYS_PTRACE in a container, and leave from seccomp, AppArmor "
                 "and SELinux's deny_ptrace");
    case Refusal::kNoGlibc:
      return "it is not a 64-bit program that is linked to glibc dynamically; 'allocswap inspect' still "
             "works";
    case Refusal::kOldGlibc:
      return "its glibc is older than 2.35; 'allocswap inspect' still works";
    case Refusal::kLibcUnreadable:
      return "its libc has been replaced since it started, and only root can read the old one; use sudo";
    case Refusal::kUnknownAllocator:
      return "its malloc is built in, or is not one of the allocators that we know; 'allocswap inspect' "
             "still works";
    case Refusal::kSystemCallFilter:
      return cat("it has a seccomp filter that could kill it for our calls", kRestartIt);
    case Refusal::kUnreadableFilter:
      return cat(
          "it has a seccomp filter, which may kill it for any stop, and only root outside a sandbox can read "
          "that; run this with sudo, or",
          kRestartIt + 1);
    case Refusal::kDirectCalls:
      return cat("it runs with +direct, so its calls would pass us by", kRestartIt);
    case Refusal::kLongTransfer:
      return "a thread that we stopped had just begun a write that nobody reads yet; the process "
             "allocswap-visit sees it through, so leave that running, and try again later";
    case Refusal::kShadowStack:
      return cat("it runs with a shadow stack", kRestartIt);
    case Refusal::kOtherVersion:
      return "another version of allocswap has been attached to it; use that one, or restart the process";
    case Refusal::kStopped:
      return "it is stopped; continue it with 'kill -CONT' first";
    case Refusal::kAlreadyWatched:
      return "another allocswap is attached to it; 'allocswap top PID' shows that one's profile";
    case Refusal::kNoSafeMoment:
      return "none of its threads came to a point where it is safe to call it; try again";
    case Refusal::kNoAnswer:
      return "a call in it waited too long for a lock, and will finish by itself; try again";
    case Refusal::kCannotLoad:
      if (refusal.number == ENOENT)
        return cat("it does not see itself in /proc, as in a chroot; mount /proc there, or", kRestartIt + 1);
      return cat("it could not load our library (", std::strerror(refusal.number), ")",
                 refusal.number == EMFILE ? "; raise its limit on open files with prlimit" : kRestartIt);
    case Refusal::kCannotRecord:
      return "it has no room for the recording; raise its limit on address space with prlimit";
    default:
      return "it or its main thread has ended, or it has no memory of its own; give the pid of a running "
             "program";
  }
}

Strings notes_on_visits(const std::vector<VisitResult>& arrivals,
                        const std::vector<VisitResult>& departures) {
  Strings notes;
  add_refusals(arrivals, "Left out", notes);
  add_refusals(departures, "Recording has ended, but idle hooks remain in", notes);
  const pid_t root = arrivals[0].refusal.pid;
  if (arrivals[0].refusal.kind == Refusal::kNone &&
      std::none_of(departures.begin(), departures.end(),
                   [&](const VisitResult& result) { return result.refusal.pid == root; }))
    notes.push_back(cat("Process ", root, " ended or ran another program, and was recorded up to then."));
  double longest = 0;
  for (const auto* results : {&arrivals, &departures}) {
    for (const VisitResult& result : *results) longest = std::max(longest, result.longest_pause);
  }
  notes.push_back(
      cat("Attaching and detaching held up one thread for at most ", format_duration(longest), "."));
  return notes;
}

std::string attached_line(pid_t root, size_t processes, double duration) {
  return cat("attached to process ", root, processes > 1 ? cat(" and ", processes - 1, " under it") : "",
             "; recording ", std::isinf(duration) ? "" : cat("for ", format_duration(duration), ", or "),
             "until Ctrl-C");
}

}  // namespace allocswap
