// Lets threads into the recorder while someone watches, and tells when they have all left it.
#pragma once

#include <linux/futex.h>

#include "profiler/capture/state.h"

namespace allocswap::shim {

// Each call passes through one, on its stack.
class Gate {
 public:
  // Only while no thread is inside.
  static bool prepare();
  static void open() { is_open.store(true); }
  static void close() { is_open.store(false); }
  [[gnu::always_inline]] static bool may_be_open() { return is_open.load(std::memory_order_relaxed); }
  // A system call that changes page tables must come between closing and this: threads may use no fence.
  static bool is_empty();

  [[gnu::always_inline]] Gate() : mark_(own_mark != nullptr ? own_mark : claim_mark()) {
    if (mark_ == nullptr) return;
    was_inside_ = mark_->is_inside.get();  // A signal handler may allocate.
    mark_->is_inside.set(true);
    if (!processor::kPageChangesAreFences) std::atomic_thread_fence(std::memory_order_seq_cst);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;
  [[gnu::always_inline]] ~Gate() {
    if (mark_ == nullptr) return;
    std::atomic_thread_fence(std::memory_order_release);
    mark_->is_inside.set(was_inside_);
  }

  [[gnu::always_inline]] explicit operator bool() const {
    if (mark_ == nullptr || !is_open.load(std::memory_order_acquire)) return false;
    if ((capture::header->watcher.load(std::memory_order_relaxed) & FUTEX_TID_MASK) != 0) return true;
    close();
    return false;
  }

 private:
  struct alignas(recording::kCacheLine) Mark {
    recording::Cell<bool> is_inside;
  };
  static constexpr size_t kMostThreads = 16'384;

  // Null if there are too many threads.
  static Mark* claim_mark();

  static inline constinit std::atomic<bool> is_open{false};
  static inline constinit thread_local Mark* own_mark = nullptr;
  // The kernel clears the marks in a forked child, where no thread is inside.
  alignas(processor::kLargestPage) static constinit std::array<Mark, kMostThreads> marks;
  static inline constinit std::array<std::atomic<const void*>, kMostThreads> owners{};

  Mark* mark_;
  bool was_inside_ = false;
};

#ifdef ALLOCSWAP_RECORDS
// A recording that began with its program never ends before it.
struct GateIfAttached {
  explicit operator bool() const { return true; }
};
#else
using GateIfAttached = Gate;
#endif

}  // namespace allocswap::shim
