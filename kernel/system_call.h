// Our code in a program makes its system calls here. A filter that the program installs binds them too, so
// we keep a copy of each, and withhold a call that the program would not survive.
#pragma once

#include <sys/syscall.h>

#include <atomic>

#include "kernel/call_filter.h"

namespace allocswap {

using KernelEntry = long(long number, ...);
// libc's `syscall`, past every wrapper once a shim has started. It asks no filter.
[[gnu::visibility("hidden")]] extern constinit KernelEntry* enter_kernel;

// As `syscall`. A call that is withheld fails with ENOSYS.
long make_call(const SystemCall& call);
template <typename... Arguments>
long system_call(long number, Arguments... arguments) {
  return make_call({number, {(long)arguments...}});  // Numbers and pointers alike.
}

// For calls that libc or another library makes on our behalf.
bool would_survive(std::span<const SystemCall> calls);
// The same, and no filter makes one fail.
bool would_succeed(std::span<const SystemCall> calls);
// Such a kill ends a process only if it has no other thread.
bool may_kill_one_thread();

// Spans one of the program's calls. If that installs a filter, it binds us from before the call, as the
// kernel may apply it to every thread.
class FilterWatch {
 public:
  explicit FilterWatch(const SystemCall& call);
  static bool installs_filter(const SystemCall& call);
  // Returns `result`, which is the call's.
  long finish(long result);

 private:
  std::atomic<int>* count_ = nullptr;  // What the filter counts in, while it may be in force.
};

}  // namespace allocswap
