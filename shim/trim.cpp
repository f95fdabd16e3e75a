#include "shim/trim.h"

#include <pthread.h>
#include <semaphore.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <ctime>

#include "profiler/capture/keep_errno.h"
#include "shim/backend.h"
#include "shim/controls.h"
#include "shim/observer.h"

namespace allocswap::shim {
namespace {

constinit long period_milliseconds = 0;
constinit pthread_t timer{};
constinit std::atomic<pid_t> process_with_timer{0};
constinit sem_t stop_request{};
constinit pthread_key_t main_thread_key{};
constinit std::atomic<bool> main_thread_ended{false};

// A process ends with its last thread, and that must not be ours. /proc/self/task has a link for
// each thread, the ended main thread included, and two of its own. Without /proc, end with main.
bool is_last_thread() {
  struct stat tasks {};
  return main_thread_ended && (stat("/proc/self/task", &tasks) != 0 || tasks.st_nlink <= 4);
}

// False once the timer is asked to stop.
bool nap_for(long milliseconds) {
  timespec until{};
  clock_gettime(CLOCK_MONOTONIC, &until);
  until.tv_nsec += milliseconds * 1'000'000;
  until = {until.tv_sec + until.tv_nsec / 1'000'000'000, until.tv_nsec % 1'000'000'000};
  return sem_clockwait(&stop_request, CLOCK_MONOTONIC, &until) != 0;
}

void* trim_periodically(void* /*unused*/) {
  constexpr long kLongestNap = 500;  // Bounds how long we can outlive the program's threads.
  pthread_setname_np(pthread_self(), "allocswap-trim");
  for (long left = period_milliseconds; !is_last_thread() && nap_for(std::min(left, kLongestNap));) {
    left -= kLongestNap;
    if (left > 0) continue;
    [[maybe_unused]] const Observer::Pause not_the_programs;
    release_free_memory(0);
    left = period_milliseconds;
  }
  return nullptr;
}

void start_thread() {
  const KeepErrno keep_errno;
  [[maybe_unused]] const Observer::Pause not_the_programs;
  sem_init(&stop_request, 0, 0);
  sigset_t all;
  sigfillset(&all);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setsigmask_np(&attributes, &all);
  if (pthread_create(&timer, &attributes, trim_periodically, nullptr) == 0) process_with_timer = getpid();
  pthread_attr_destroy(&attributes);
}

void start_in_new_process() {
  main_thread_ended = false;
  pthread_setspecific(main_thread_key, &main_thread_key);
  start_thread();
}

// Some namespaces can be entered only by a process with one thread.
int call_with_no_timer(long number, int first, int second) {
  long result = syscall(number, first, second);
  if (pid_t self = getpid(); result == 0 || (errno != EINVAL && errno != EUSERS) ||
                             !process_with_timer.compare_exchange_strong(self, 0))
    return static_cast<int>(result);
  sem_post(&stop_request);
  pthread_join(timer, nullptr);
  // The kernel counts a thread for a moment after its end.
  for (int tries = 0; (result = syscall(number, first, second)) != 0 && tries < 100; ++tries) usleep(1000);
  start_thread();
  return static_cast<int>(result);
}

}  // namespace

void start_trimming(long milliseconds) {
  if (milliseconds <= 0) return;
  period_milliseconds = milliseconds;
  if (pthread_key_create(&main_thread_key, [](void*) { main_thread_ended = true; }) != 0) return;
  start_in_new_process();
  // Registered after the backend's handler, so the child's allocator is unlocked by the time this runs.
  pthread_atfork(nullptr, nullptr, start_in_new_process);
}

extern "C" {
ALLOCSWAP_EXPORT int unshare(int flags) noexcept { return call_with_no_timer(SYS_unshare, flags, 0); }
ALLOCSWAP_EXPORT int setns(int file, int type) noexcept { return call_with_no_timer(SYS_setns, file, type); }
}

}  // namespace allocswap::shim
