#include "shim/record/gate.h"

#include <sys/mman.h>

namespace allocswap::shim {

alignas(processor::kLargestPage) constinit std::array<Gate::Mark, Gate::kMostThreads> Gate::marks{};

bool Gate::prepare() { return capture::advise_memory(&marks, sizeof marks, MADV_WIPEONFORK); }

bool Gate::is_empty() {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  for (size_t index = 0; index < kMostThreads && owners[index] != nullptr; ++index) {
    if (marks[index].is_inside.get()) return false;
  }
  std::atomic_thread_fence(std::memory_order_acquire);
  return true;
}

// Two live threads never share a TLS address, so a mark with ours belonged to one that has ended.
[[gnu::noinline]] Gate::Mark* Gate::claim_mark() {
  if (owners.back() != nullptr) return nullptr;
  for (size_t index = 0; index < kMostThreads; ++index) {
    const void* owner = owners[index].load(std::memory_order_relaxed);
    if (owner == &own_mark || (owner == nullptr && owners[index].compare_exchange_strong(owner, &own_mark)))
      return own_mark = &marks[index];
  }
  return nullptr;
}

}  // namespace allocswap::shim
