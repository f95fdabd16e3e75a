// Tells the recorder when the program limits itself.
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <array>
#include <cstdarg>

#include "profiler/capture/private_memory.h"
#include "profiler/capture/sandbox.h"
#include "profiler/capture/state.h"
#include "shim/backend.h"
#include "shim/next_function.h"

namespace capture = allocswap::capture;

namespace {

using allocswap::shim::NextFunction;

constinit NextFunction next_setrlimit{"setrlimit"}, next_setrlimit64{"setrlimit64"}, next_prlimit{"prlimit"},
    next_prlimit64{"prlimit64"}, next_mlockall{"mlockall"}, next_prctl{"prctl"};

[[gnu::constructor]] void find_limiting_functions() {
  for (NextFunction* next :
       {&next_setrlimit, &next_setrlimit64, &next_prlimit, &next_prlimit64, &next_mlockall, &next_prctl})
    next->find();
}

int note_limit(int resource, int result) {
  if (resource == RLIMIT_AS || resource == RLIMIT_DATA) capture::note_limits();
  return result;
}

}  // namespace

extern "C" {

ALLOCSWAP_EXPORT int setrlimit(int resource, const rlimit* limit) noexcept {
  return note_limit(resource, next_setrlimit.call(resource, limit));
}
ALLOCSWAP_EXPORT int setrlimit64(int resource, const rlimit64* limit) noexcept {
  return note_limit(resource, next_setrlimit64.call(resource, limit));
}
ALLOCSWAP_EXPORT int prlimit(pid_t process, __rlimit_resource resource, const rlimit* limit,
                             rlimit* old_limit) noexcept {
  return note_limit(resource, next_prlimit.call(process, resource, limit, old_limit));
}
ALLOCSWAP_EXPORT int prlimit64(pid_t process, __rlimit_resource resource, const rlimit64* limit,
                               rlimit64* old_limit) noexcept {
  return note_limit(resource, next_prlimit64.call(process, resource, limit, old_limit));
}

ALLOCSWAP_EXPORT int mlockall(int flags) noexcept {
  if (next_mlockall.call(flags) != 0) return -1;
  capture::note_mlockall();
  capture::unlock_memory(&capture::process, sizeof capture::process);
  return 0;
}

// With the time stamp counter off, reading the clock raises SIGSEGV.
ALLOCSWAP_EXPORT int prctl(int option, ...) noexcept {
  va_list rest;
  va_start(rest, option);
  std::array<unsigned long, 4> words{};
  for (unsigned long& word : words) word = va_arg(rest, unsigned long);
  va_end(rest);
  if (option == PR_SET_TSC && static_cast<int>(words[0]) == PR_TSC_SIGSEGV) capture::can_read_clock = false;
  // A forked child makes its record with calls that the filter may forbid.
  if (capture::begins_sandbox(option)) capture::prepare_thread();
  return reinterpret_cast<decltype(&prctl)>(next_prctl.find())(option, words[0], words[1], words[2],
                                                               words[3]);
}

}  // extern "C"
