#include "shim/record/leak_check.h"

#include <cxxabi.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstdlib>
#include <ctime>

#include "kernel/keep_errno.h"
#include "kernel/system_call.h"
#include "profiler/capture/state.h"
#include "shim/loader/next_function.h"

namespace allocswap::shim {
namespace {

constinit NextFunction next_exit{"exit"}, next_exit_at_once{"_exit"};
using Main = int(int, char**, char**);
constinit Main* real_main = nullptr;
// Below this, the stack has only the frames of the exit itself, whose gaps hold stale pointers.
constinit thread_local void* end_of_programs_stack = nullptr;

constinit bool has_waited = false;

bool checks_leaks() { return capture::header != nullptr && capture::header->leak_checkers_pulse != 0; }

[[gnu::noinline]] void* top_of_stack() {
  void* frame = __builtin_frame_address(0);
  asm volatile("" : "+r"(frame));
  return frame;
}

bool has_other_threads() {
  static constinit struct stat folder {};  // It is too large for a coroutine's stack.
  const KeepErrno keep_errno;
  return __libc_single_threaded == 0 &&
         system_call(SYS_newfstatat, AT_FDCWD, "/proc/self/task", &folder, 0) == 0 && folder.st_nlink > 3;
}

void await_census() {
  constexpr int kMostSilentSeconds = 5;
  recording::Process* const record = capture::process.record;
  // A child of vfork sees its parent's record.
  if (!checks_leaks() || record == nullptr || record->pid != system_call(SYS_getpid)) return;
  const KeepErrno keep_errno;
  __builtin_unwind_init();
  has_waited = true;
  recording::Header& header = *capture::header;
  const auto thread = static_cast<uint32_t>(system_call(SYS_gettid));
  record->leaving_stack =
      reinterpret_cast<uintptr_t>(end_of_programs_stack != nullptr ? end_of_programs_stack : top_of_stack());
  record->leaving_thread = thread;
  ++header.exits;
  system_call(SYS_futex, &header.exits, FUTEX_WAKE, 1);
  const timespec second{1, 0};
  for (int silent = 0; record->leaving_thread == thread && checks_leaks();) {
    const uint32_t pulse = header.leak_checkers_pulse;
    if (system_call(SYS_futex, &record->leaving_thread, FUTEX_WAIT, thread, &second) == 0 || errno == EINTR)
      continue;
    if (errno != ETIMEDOUT) return;
    silent = header.leak_checkers_pulse == pulse ? silent + 1 : 0;
    if (silent == kMostSilentSeconds) header.leak_checkers_pulse = 0;  // The launcher has died.
  }
}

// Threads that run on may use what destructors destroy, and a wait after those would give them time to crash.
// So while there are any, the census comes before.
void before_destructors() {
  if (checks_leaks() && has_other_threads()) await_census();
}

void after_destructors(void* /*unused*/) {
  if (!has_waited || !has_other_threads()) await_census();
}

// It puts the caller's registers on the stack, where the census finds them.
[[gnu::noinline]] void leave(NextFunction& next, int status) {
  __builtin_unwind_init();
  end_of_programs_stack = top_of_stack();
  &next == &next_exit ? before_destructors() : await_census();
  next.call<void>(status);
  asm volatile("");  // A jump would give up this frame.
}

int run_main(int count, char** arguments, char** variables) {
  const int status = real_main(count, arguments, variables);
  end_of_programs_stack = static_cast<char*>(__builtin_frame_address(0)) + 2 * sizeof(void*);
  before_destructors();
  return status;
}

}  // namespace

void prepare_leak_check() {
  for (NextFunction* next : {&next_exit, &next_exit_at_once}) next->find();
  if (checks_leaks()) abi::__cxa_atexit(after_destructors, nullptr, nullptr);
  if (checks_leaks()) at_quick_exit([] { after_destructors(nullptr); });
}

void* main_for_leak_check(void* programs_main) {
  real_main = reinterpret_cast<Main*>(programs_main);
  return checks_leaks() ? reinterpret_cast<void*>(run_main) : programs_main;
}

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): libc's names.
extern "C" {

ALLOCSWAP_EXPORT void exit(int status) noexcept {
  leave(next_exit, status);
  __builtin_unreachable();
}

ALLOCSWAP_EXPORT void _exit(int status) {
  leave(next_exit_at_once, status);
  __builtin_unreachable();
}

ALLOCSWAP_EXPORT void _Exit(int status) noexcept { _exit(status); }

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

}  // namespace allocswap::shim
