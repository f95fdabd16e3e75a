#include "shim/threads/own_threads.h"

#include <csignal>
#include <cstdlib>

#include "kernel/keep_errno.h"
#include "kernel/system_call.h"
#include "shim/loader/environment.h"
#include "shim/loader/rebind.h"
#include "shim/loader/settings.h"
#include "shim/swap/backend.h"
#include "shim/swap/controls.h"
#include "shim/swap/observer.h"
#include "shim/threads/helper_thread.h"

namespace allocswap::shim {
namespace {

// libc's own, since the program may define a pthread_create. Debuggers need the count, so libc exports it.
constinit struct {
  decltype(&pthread_create) create;
  size_t (*least_stack)(const pthread_attr_t*);
  std::atomic<unsigned>* count;
} libc_threads{};

constinit bool has_background_threads = false;
constinit ThreadBody* background_body = nullptr;
constinit std::atomic<long> process_with_threads{0};
constinit std::atomic<long> last_thread_to_end{0}, starting_thread{0};

int create_background_thread(pthread_t* thread, const pthread_attr_t* /*attributes*/, ThreadBody* body,
                             void* argument) {
  background_body = body;
  const auto run = [](void* same) {
    const UncountedThread uncounted;
    return background_body(same);
  };
  return UncountedThread::start(thread, run, argument);
}

// jemalloc uses dlsym only to find pthread_create.
void take_over_background_threads() {
  constexpr auto kFind = +[] { return create_background_thread; };
  const LoadedObject jemalloc = backend_object();
  rebind(jemalloc, "dlsym", kFind);
  rebind(jemalloc, "pthread_create", create_background_thread);
}

// The kernel counts a thread for a moment after its end.
void await_end_of_thread() {
  const long self = system_call(SYS_getpid);
  while (system_call(SYS_tgkill, self, last_thread_to_end.load(), 0) == 0) system_call(SYS_sched_yield);
}

// jemalloc would complain on the program's stderr, as after unshare has made a namespace for pids.
bool can_start_thread() {
  pthread_t thread{};
  if (UncountedThread::start(
          &thread, [](void*) -> void* { return UncountedThread(), nullptr; }, nullptr) != 0)
    return false;
  UncountedThread::join(thread);
  await_end_of_thread();
  return true;
}

// A filter that kills the program's one thread must end the process, as it would without ours.
void start_threads() {
  const KeepErrno keep_errno;
  [[maybe_unused]] const Observer::Pause not_the_programs;
  if (!would_survive(calls_of_threads()) || may_kill_one_thread()) return;
  start_helper_thread();
  if (has_background_threads && can_start_thread()) switch_background_threads(true);
  starting_thread = system_call(SYS_gettid);
  process_with_threads = system_call(SYS_getpid);
}

}  // namespace

void prepare_own_threads() {
  has_background_threads = find_setting(settings::kBackgroundThreads) != nullptr;
  if (!configure_helper_thread() && !has_background_threads) return;
  const LoadedObject libc = loaded_libc();
  libc_threads.create = reinterpret_cast<decltype(libc_threads.create)>(libc.find("pthread_create"));
  libc_threads.least_stack =
      reinterpret_cast<decltype(libc_threads.least_stack)>(libc.find("__pthread_get_minstack"));
  libc_threads.count = static_cast<std::atomic<unsigned>*>(libc.find("__nptl_nthreads"));
  if (has_background_threads) take_over_background_threads();
}

void start_own_threads() {
  if (libc_threads.create == nullptr) return;
  start_allocator();
  start_threads();
  // A child has none of its parent's threads, and jemalloc does not start its own again.
  pthread_atfork(nullptr, nullptr, [] { forget_parents_helper(), start_threads(); });
}

int UncountedThread::start(pthread_t* thread, ThreadBody* body, void* argument) {
  constexpr size_t kStackBytes = 128 << 10;  // The usual 8 MiB would use up a limit on locked memory.
  sigset_t all;
  sigfillset(&all);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setsigmask_np(&attributes, &all);
  pthread_attr_setstacksize(&attributes, libc_threads.least_stack(&attributes) + kStackBytes);
  const int error = libc_threads.create(thread, &attributes, body, argument);
  pthread_attr_destroy(&attributes);
  // One of jemalloc's threads starts the others, and the program's last thread may have ended meanwhile.
  if (error == 0 && --*libc_threads.count == 0) std::exit(0);
  return error;
}

// The program's call must not become a point of cancellation.
void UncountedThread::join(pthread_t thread) {
  int state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
  pthread_join(thread, nullptr);
  pthread_setcancelstate(state, nullptr);
}

UncountedThread::~UncountedThread() {
  last_thread_to_end = system_call(SYS_gettid);
  ++*libc_threads.count;  // libc is about to count it out.
}

bool has_started_own_threads() { return starting_thread != 0 && starting_thread == system_call(SYS_gettid); }

bool is_last_thread_of_program() { return libc_threads.count != nullptr && *libc_threads.count == 1; }

// A child of vfork or of a bare clone has no threads, though it finds its parent's number here.
OwnThreadsStopped::OwnThreadsStopped() {
  const KeepErrno keep_errno;
  long self = process_with_threads;
  were_running_ =
      self != 0 && self == system_call(SYS_getpid) && process_with_threads.compare_exchange_strong(self, 0);
  if (!were_running_) return;
  [[maybe_unused]] const Observer::Pause not_the_programs;
  if (stop_helper_thread()) await_end_of_thread();
  if (has_background_threads) switch_background_threads(false), await_end_of_thread();
}

OwnThreadsStopped::~OwnThreadsStopped() {
  if (were_running_) start_threads();
}

}  // namespace allocswap::shim
