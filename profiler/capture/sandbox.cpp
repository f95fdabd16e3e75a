#include "profiler/capture/sandbox.h"

#include <sys/prctl.h>

#include <ctime>

#include "profiler/capture/state.h"

namespace allocswap::capture {
namespace {

// A forked child may not have made its record yet, and may be unable to afterwards.
bool prepare_for_filter() { return prepare_thread() && would_succeed(calls_of_recorder()); }

}  // namespace

SandboxWatch::SandboxWatch(const SystemCall& call)
    : had_every_call_(FilterWatch::installs_filter(call) && prepare_for_filter()), filter_(call) {
  // With the time stamp counter off, reading the clock raises SIGSEGV.
  if (call.number == SYS_prctl && static_cast<int>(call.arguments[0]) == PR_SET_TSC &&
      static_cast<int>(call.arguments[1]) == PR_TSC_SIGSEGV)
    can_read_clock = false;
  // On some machines, reading it is a system call.
  if (!would_survive(std::array{SystemCall{SYS_clock_gettime, {CLOCK_MONOTONIC}}})) can_read_clock = false;
}

long SandboxWatch::finish(long result) {
  filter_.finish(result);
  if (had_every_call_ && !would_succeed(calls_of_recorder())) ++header->sandboxed;
  return result;
}

}  // namespace allocswap::capture
