// It makes system calls, not calls of libc's that the program may have replaced with its own code.
#include "shim/threads/helper_thread.h"

#include <linux/capability.h>
#include <linux/futex.h>
#include <sys/prctl.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <utility>

#include "kernel/keep_errno.h"
#include "kernel/system_call.h"
#include "shim/loader/environment.h"
#include "shim/loader/settings.h"
#include "shim/swap/controls.h"
#include "shim/swap/observer.h"
#include "shim/threads/own_threads.h"
#include "shim/threads/prefault.h"

namespace allocswap::shim {
namespace {

constinit long period_milliseconds = 0;
constinit long next_trim = 0;
constinit bool faults_ahead = false;
constinit std::optional<pthread_t> helper_thread;
constinit std::atomic<uint32_t> wake_ups{0};
constinit std::atomic<bool> must_stop{false};

long milliseconds_now() {
  timespec time{};
  system_call(SYS_clock_gettime, CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
}

uint64_t capabilities_of(long thread) {
  __user_cap_header_struct which{_LINUX_CAPABILITY_VERSION_3, static_cast<int>(thread)};
  std::array<__user_cap_data_struct, 2> halves{};
  system_call(SYS_capget, &which, halves.data());
  return uint64_t{halves[1].permitted} << 32 | halves[0].permitted;
}

void* help(void* /*unused*/) {
  constexpr long kLongestNap = 500;
  const UncountedThread uncounted;
  [[maybe_unused]] const Observer::Pause not_the_programs;
  system_call(SYS_prctl, PR_SET_NAME, settings::kHelperThreadName);
  if (faults_ahead) prepare_to_fault_ahead();
  // A program may give up root with an instruction of its own, which no wrapper sees.
  const uint64_t own_capabilities = capabilities_of(0);
  const long main_thread = system_call(SYS_getpid);
  for (uint32_t seen = wake_ups; !must_stop; seen = wake_ups) {
    if (own_capabilities != 0 && (own_capabilities & ~capabilities_of(main_thread)) != 0) break;
    if (period_milliseconds > 0 && milliseconds_now() >= next_trim) {
      release_free_memory(0);
      next_trim = milliseconds_now() + period_milliseconds;
    }
    long nap = std::min(kLongestNap, faults_ahead ? fault_heap_ahead(milliseconds_now()) : kLongestNap);
    if (period_milliseconds > 0) nap = std::clamp(next_trim - milliseconds_now(), 0L, nap);
    const timespec length{0, nap * 1'000'000};
    system_call(SYS_futex, &wake_ups, FUTEX_WAIT_PRIVATE, seen, &length);
  }
  return nullptr;
}

}  // namespace

bool configure_helper_thread() {
  if (const char* period = find_setting(settings::kTrimMilliseconds))
    period_milliseconds = std::strtol(period, nullptr, 10);
  faults_ahead = find_setting(settings::kPrefault) != nullptr;
  if (faults_ahead) watch_heap();
  return period_milliseconds > 0 || faults_ahead;
}

void start_helper_thread() {
  if (period_milliseconds <= 0 && !faults_ahead) return;
  must_stop = false;
  if (next_trim == 0) next_trim = milliseconds_now() + period_milliseconds;
  if (pthread_t thread{}; UncountedThread::start(&thread, help, nullptr) == 0) helper_thread = thread;
}

bool stop_helper_thread() {
  const std::optional<pthread_t> thread = std::exchange(helper_thread, std::nullopt);
  if (!thread) return false;
  must_stop = true;
  wake_helper_thread();
  UncountedThread::join(*thread);
  return true;
}

void forget_parents_helper() {
  helper_thread.reset();
  next_trim = 0;
  if (faults_ahead) watch_heap_afresh();
}

void wake_helper_thread() {
  const KeepErrno keep_errno;
  ++wake_ups;
  system_call(SYS_futex, &wake_ups, FUTEX_WAKE_PRIVATE, 1);
}

}  // namespace allocswap::shim
