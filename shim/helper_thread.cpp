#include "shim/helper_thread.h"

#include <grp.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <csignal>
#include <ctime>

#include "profiler/capture/keep_errno.h"
#include "shim/backend.h"
#include "shim/controls.h"
#include "shim/next_function.h"
#include "shim/observer.h"
#include "shim/prefault.h"
#include "shim/settings.h"

namespace allocswap::shim {
namespace {

constinit long period_milliseconds = 0;
constinit long next_trim = 0;
constinit bool faults_ahead = false;
constinit pthread_t helper_thread{};
constinit pid_t helper_id = 0;
constinit std::atomic<pid_t> process_with_helper{0};
constinit sem_t wake_up{};
constinit std::atomic<bool> must_stop{false};
constinit pthread_key_t main_thread_key{};
constinit std::atomic<bool> main_thread_ended{false};

// A process ends with its last thread, and that must not be ours. /proc/self/task has a link for
// each thread, the ended main thread included, and two of its own. Without /proc, end with main.
bool is_last_thread() {
  struct stat tasks {};
  return main_thread_ended && (stat("/proc/self/task", &tasks) != 0 || tasks.st_nlink <= 4);
}

long milliseconds_now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
}

void* help(void* /*unused*/) {
  constexpr long kLongestNap = 500;  // Bounds how long we can outlive the program's threads.
  helper_id = gettid();
  pthread_setname_np(pthread_self(), settings::kHelperThreadName);
  while (!must_stop && !is_last_thread()) {
    if (period_milliseconds > 0 && milliseconds_now() >= next_trim) {
      [[maybe_unused]] const Observer::Pause not_the_programs;
      release_free_memory(0);
      next_trim = milliseconds_now() + period_milliseconds;
    }
    long wake = std::min(kLongestNap, faults_ahead ? fault_heap_ahead(milliseconds_now()) : kLongestNap);
    wake = std::min(milliseconds_now() + wake, period_milliseconds > 0 ? next_trim : LONG_MAX);
    const timespec until{wake / 1000, wake % 1000 * 1'000'000};
    sem_clockwait(&wake_up, CLOCK_MONOTONIC, &until);
  }
  return nullptr;
}

void start_thread() {
  const KeepErrno keep_errno;
  [[maybe_unused]] const Observer::Pause not_the_programs;
  must_stop = false;
  sigset_t all;
  sigfillset(&all);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setsigmask_np(&attributes, &all);
  if (pthread_create(&helper_thread, &attributes, help, nullptr) == 0) process_with_helper = getpid();
  pthread_attr_destroy(&attributes);
}

void start_in_new_process() {
  sem_init(&wake_up, 0, 0);
  main_thread_ended = false;
  next_trim = milliseconds_now() + period_milliseconds;
  pthread_setspecific(main_thread_key, &main_thread_key);
  start_thread();
}

// Some namespaces can be entered only by a process with one thread. And libc repeats a change of user in
// every thread, and aborts if ours lacks a capability that the caller has.
template <typename... Arguments>
int call_with_no_helper(NextFunction& next, Arguments... arguments) {
  if (pid_t self = process_with_helper;
      self == 0 || self != getpid() || !process_with_helper.compare_exchange_strong(self, 0))
    return next.call(arguments...);
  {
    const KeepErrno keep_errno;
    must_stop = true;
    sem_post(&wake_up);
    pthread_join(helper_thread, nullptr);
    // The kernel counts a thread for a moment after its end.
    while (tgkill(getpid(), helper_id, 0) == 0) sched_yield();
  }
  const int result = next.call(arguments...);
  start_thread();
  return result;
}

constinit NextFunction next_unshare{"unshare"}, next_setns{"setns"}, next_setuid{"setuid"},
    next_setgid{"setgid"}, next_seteuid{"seteuid"}, next_setegid{"setegid"}, next_setreuid{"setreuid"},
    next_setregid{"setregid"}, next_setresuid{"setresuid"}, next_setresgid{"setresgid"},
    next_setgroups{"setgroups"}, next_initgroups{"initgroups"};

[[gnu::constructor]] void find_lone_thread_functions() {
  for (NextFunction* next :
       {&next_unshare, &next_setns, &next_setuid, &next_setgid, &next_seteuid, &next_setegid, &next_setreuid,
        &next_setregid, &next_setresuid, &next_setresgid, &next_setgroups, &next_initgroups})
    next->find();
}

}  // namespace

void wake_helper_thread() {
  if (process_with_helper != 0) sem_post(&wake_up);
}

void start_helper_thread(long trim_milliseconds, bool prefaults) {
  period_milliseconds = trim_milliseconds;
  faults_ahead = prefaults;
  if (pthread_key_create(&main_thread_key, [](void*) { main_thread_ended = true; }) != 0) return;
  start_in_new_process();
  // Registered after the backend's handler, so the child's allocator is unlocked by the time this runs.
  pthread_atfork(nullptr, nullptr, [] { watch_heap_afresh(), start_in_new_process(); });
}

extern "C" {
ALLOCSWAP_EXPORT int unshare(int flags) noexcept { return call_with_no_helper(next_unshare, flags); }
ALLOCSWAP_EXPORT int setns(int file, int type) noexcept {
  return call_with_no_helper(next_setns, file, type);
}
ALLOCSWAP_EXPORT int setuid(uid_t id) noexcept { return call_with_no_helper(next_setuid, id); }
ALLOCSWAP_EXPORT int setgid(gid_t id) noexcept { return call_with_no_helper(next_setgid, id); }
ALLOCSWAP_EXPORT int seteuid(uid_t id) noexcept { return call_with_no_helper(next_seteuid, id); }
ALLOCSWAP_EXPORT int setegid(gid_t id) noexcept { return call_with_no_helper(next_setegid, id); }
ALLOCSWAP_EXPORT int setreuid(uid_t real, uid_t effective) noexcept {
  return call_with_no_helper(next_setreuid, real, effective);
}
ALLOCSWAP_EXPORT int setregid(gid_t real, gid_t effective) noexcept {
  return call_with_no_helper(next_setregid, real, effective);
}
ALLOCSWAP_EXPORT int setresuid(uid_t real, uid_t effective, uid_t saved) noexcept {
  return call_with_no_helper(next_setresuid, real, effective, saved);
}
ALLOCSWAP_EXPORT int setresgid(gid_t real, gid_t effective, gid_t saved) noexcept {
  return call_with_no_helper(next_setresgid, real, effective, saved);
}
ALLOCSWAP_EXPORT int setgroups(size_t count, const gid_t* groups) noexcept {
  return call_with_no_helper(next_setgroups, count, groups);
}
ALLOCSWAP_EXPORT int initgroups(const char* user, gid_t group) {
  return call_with_no_helper(next_initgroups, user, group);
}
}

}  // namespace allocswap::shim
