// Tells the recorder when the program limits itself.
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdarg>

#include "profiler/capture/private_memory.h"
#include "profiler/capture/state.h"
#include "shim/backend.h"

namespace capture = allocswap::capture;

namespace {

int set_limit(pid_t process, int resource, const void* limit, void* old_limit) {
  const auto result = static_cast<int>(syscall(SYS_prlimit64, process, resource, limit, old_limit));
  if (limit != nullptr && (resource == RLIMIT_AS || resource == RLIMIT_DATA)) capture::read_limits();
  return result;
}

}  // namespace

extern "C" {

ALLOCSWAP_EXPORT int setrlimit(int resource, const rlimit* limit) noexcept {
  return set_limit(0, resource, limit, nullptr);
}
ALLOCSWAP_EXPORT int setrlimit64(int resource, const rlimit64* limit) noexcept {
  return set_limit(0, resource, limit, nullptr);
}
ALLOCSWAP_EXPORT int prlimit(pid_t process, __rlimit_resource resource, const rlimit* limit,
                             rlimit* old_limit) noexcept {
  return set_limit(process, resource, limit, old_limit);
}
ALLOCSWAP_EXPORT int prlimit64(pid_t process, __rlimit_resource resource, const rlimit64* limit,
                               rlimit64* old_limit) noexcept {
  return set_limit(process, resource, limit, old_limit);
}

ALLOCSWAP_EXPORT int mlockall(int flags) noexcept {
  if (syscall(SYS_mlockall, flags) != 0) return -1;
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
  return static_cast<int>(syscall(SYS_prctl, option, words[0], words[1], words[2], words[3]));
}

}  // extern "C"
