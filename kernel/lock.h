#pragma once

#include <sys/single_threaded.h>

#include <atomic>
#include <cstdint>

namespace allocswap {

// All zero when free, so a fork that wipes it also unlocks it.
using Lock = std::atomic<uint32_t>;

// Costs nothing while the process has one thread. Nothing starts a thread while it holds a lock.
// A waiter sleeps in the kernel, so a holder that has been preempted costs the others no processor time.
class Locked {
 public:
  explicit Locked(Lock& lock) : lock_(lock) {
    uint32_t expected = kFree;
    if (__libc_single_threaded == 0 &&
        !lock_.compare_exchange_strong(expected, kHeld, std::memory_order_acquire))
      wait();
  }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() {
    if (__libc_single_threaded == 0 && lock_.exchange(kFree, std::memory_order_release) == kAwaited) wake();
  }

 private:
  enum : uint32_t { kFree, kHeld, kAwaited };

  [[gnu::noinline]] void wait();
  [[gnu::noinline]] void wake();

  Lock& lock_;
};

// An addition that is atomic only when it has to be. Returns the new value.
template <typename T>
T add_shared(std::atomic<T>& total, T amount) {
  if (__libc_single_threaded == 0) return total.fetch_add(amount, std::memory_order_relaxed) + amount;
  const T sum = total.load(std::memory_order_relaxed) + amount;
  total.store(sum, std::memory_order_relaxed);
  return sum;
}

}  // namespace allocswap
