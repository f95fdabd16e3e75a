#pragma once

#include <sys/single_threaded.h>

#include <atomic>

namespace allocswap::capture {

// All zero when free, so a fork that wipes it also unlocks it.
using SpinLock = std::atomic<bool>;

// Costs nothing while the process has one thread. Nothing starts a thread while it holds a lock.
class Locked {
 public:
  explicit Locked(SpinLock& lock) : lock_(lock) {
    if (__libc_single_threaded == 0 && lock_.exchange(true, std::memory_order_acquire)) wait();
  }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() { lock_.store(false, std::memory_order_release); }

 private:
  [[gnu::noinline]] void wait();

  SpinLock& lock_;
};

// An addition that is atomic only when it has to be. Returns the new value.
template <typename T>
T add_shared(std::atomic<T>& total, T amount) {
  if (__libc_single_threaded == 0) return total.fetch_add(amount, std::memory_order_relaxed) + amount;
  const T sum = total.load(std::memory_order_relaxed) + amount;
  total.store(sum, std::memory_order_relaxed);
  return sum;
}

}  // namespace allocswap::capture
