#include "shim/trim.h"

#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <ctime>

#include "profiler/capture/keep_errno.h"
#include "shim/backend.h"
#include "shim/loaded_object.h"
#include "shim/observer.h"

namespace allocswap::shim {
namespace {

struct ReleaseCall {
  const char* name;
  int (*invoke)(void* function, size_t pad);
};

constexpr ReleaseCall kLibcRelease{"malloc_trim", [](void* function, size_t pad) {
                                     return reinterpret_cast<int (*)(size_t)>(function)(pad);
                                   }};

constexpr std::array kReleaseCalls{
    ReleaseCall{"MallocExtension_ReleaseFreeMemory",
                [](void* function, size_t) {
                  reinterpret_cast<void (*)()>(function)();
                  return 1;
                }},
    ReleaseCall{"mallctl",
                [](void* function, size_t) {
                  auto* control =
                      reinterpret_cast<int (*)(const char*, void*, size_t*, void*, size_t)>(function);
                  control("thread.tcache.flush", nullptr, nullptr, nullptr, 0);
                  return control("arena.4096.purge", nullptr, nullptr, nullptr, 0) == 0 ? 1
                                                                                        : 0;  // All arenas.
                }},
    ReleaseCall{"mi_collect",
                [](void* function, size_t) {
                  reinterpret_cast<void (*)(bool)>(function)(true);
                  return 1;
                }},
    kLibcRelease,
};

constexpr ReleaseCall kTbbRelease{"scalable_allocation_command", [](void* function, size_t) {
                                    const auto command = reinterpret_cast<int (*)(int, void*)>(function);
                                    return command(0, nullptr) == 0 ? 1 : 0;
                                  }};

constinit const ReleaseCall* release_call = nullptr;
constinit void* release_function = nullptr;
constinit long period_milliseconds = 0;
constinit pthread_key_t main_thread_key{};
constinit std::atomic<bool> main_thread_ended{false};

// A process ends with its last thread, and that must not be ours. /proc/self/task has a link for
// each thread, the ended main thread included, and two of its own. Without /proc, end with main.
bool is_last_thread() {
  struct stat tasks {};
  return main_thread_ended && (stat("/proc/self/task", &tasks) != 0 || tasks.st_nlink <= 4);
}

void* trim_periodically(void* /*unused*/) {
  constexpr long kLongestNap = 500;  // Bounds how long we can outlive the program's threads.
  pthread_setname_np(pthread_self(), "allocswap-trim");
  for (long left = period_milliseconds; !is_last_thread();) {
    const long nap = std::min(left, kLongestNap);
    const timespec duration{0, nap * 1'000'000};
    nanosleep(&duration, nullptr);
    left -= nap;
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
  main_thread_ended = false;
  pthread_setspecific(main_thread_key, &main_thread_key);
  sigset_t all;
  sigfillset(&all);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setsigmask_np(&attributes, &all);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread{};
  pthread_create(&thread, &attributes, trim_periodically, nullptr);
  pthread_attr_destroy(&attributes);
}

void choose(const ReleaseCall& call, void* function) {
  if (release_call != nullptr || function == nullptr) return;
  release_function = function;
  release_call = &call;
}

}  // namespace

void find_release_call() {
  for (const ReleaseCall& call : kReleaseCalls) {
    if (release_call == nullptr) choose(call, find_backend_function(call.name));
  }
  // TBB's proxy has malloc, and the library behind it has the rest.
  if (release_call == nullptr) choose(kTbbRelease, find_later(kTbbRelease.name));
  if (release_call == nullptr) choose(kLibcRelease, find_in_libc(kLibcRelease.name));
}

int release_free_memory(size_t pad) {
  return release_call != nullptr ? release_call->invoke(release_function, pad) : 0;
}

void start_trimming(long milliseconds) {
  if (milliseconds <= 0) return;
  period_milliseconds = milliseconds;
  if (pthread_key_create(&main_thread_key, [](void*) { main_thread_ended = true; }) != 0) return;
  start_thread();
  // Registered after the backend's handler, so the child's allocator is unlocked by the time this runs.
  pthread_atfork(nullptr, nullptr, start_thread);
}

}  // namespace allocswap::shim
