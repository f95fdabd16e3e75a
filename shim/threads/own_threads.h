// The threads that a spec adds to a program: the helper, and jemalloc's own. The program must not notice
// them.
#pragma once

#include <pthread.h>

namespace allocswap::shim {

// Before the allocator starts.
void prepare_own_threads();
// Once the libraries have started. Each forked child then gets its own.
void start_own_threads();

using ThreadBody = void*(void* argument);

// libc does not count such a thread, so the process ends with the program's last one, and on that one.
class UncountedThread {
 public:
  // Returns as pthread_create does. `body` must hold an UncountedThread until it returns.
  static int start(pthread_t* thread, ThreadBody* body, void* argument);
  static void join(pthread_t thread);
  UncountedThread() = default;
  UncountedThread(const UncountedThread&) = delete;
  UncountedThread& operator=(const UncountedThread&) = delete;
  ~UncountedThread();
};

// Both are about the calling thread.
bool has_started_own_threads();
bool is_last_thread_of_program();

// While it lives, the process has no thread of ours. They then start anew from this thread, with no more than
// its privileges, if its filters allow that.
class OwnThreadsStopped {
 public:
  OwnThreadsStopped();
  OwnThreadsStopped(const OwnThreadsStopped&) = delete;
  OwnThreadsStopped& operator=(const OwnThreadsStopped&) = delete;
  ~OwnThreadsStopped();

 private:
  bool were_running_ = false;
};

}  // namespace allocswap::shim
