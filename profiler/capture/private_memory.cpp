#include "profiler/capture/private_memory.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "kernel/keep_errno.h"
#include "kernel/system_call.h"

namespace allocswap::capture {
namespace {

constinit std::atomic<size_t> allowed_bytes{SIZE_MAX};
constinit std::atomic<size_t> footprint{0};
constinit std::atomic<bool> locks_all{false};

template <typename... Arguments>
long quiet_syscall(long number, Arguments... arguments) {
  const KeepErrno keep_errno;
  const long result = system_call(number, arguments...);
  return result;
}

void* to_pointer(long result) { return result == -1 ? nullptr : reinterpret_cast<void*>(result); }

}  // namespace

void* map_memory(size_t size, int flags, int file) {
  return to_pointer(quiet_syscall(SYS_mmap, nullptr, size, PROT_READ | PROT_WRITE, flags, file, 0L));
}

void* remap_memory(void* start, size_t old_size, size_t new_size) {
  return to_pointer(quiet_syscall(SYS_mremap, start, old_size, new_size, MREMAP_MAYMOVE));
}

void unmap_memory(void* start, size_t size) { quiet_syscall(SYS_munmap, start, size); }

bool advise_memory(void* start, size_t size, int advice) {
  return quiet_syscall(SYS_madvise, start, size, advice) == 0;
}

bool read_limits() {
  constexpr size_t kShare = 32;
  rlim_t least = RLIM_INFINITY;
  for (const int resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; quiet_syscall(SYS_prlimit64, 0, resource, nullptr, &limit) == 0)
      least = std::min(least, limit.rlim_cur);
  }
  allowed_bytes.store(least / kShare, std::memory_order_relaxed);
  return least != RLIM_INFINITY;
}

size_t allowance() { return allowed_bytes.load(std::memory_order_relaxed); }

bool add_to_footprint(size_t size) {
  if (footprint.load(std::memory_order_relaxed) + size > allowance()) return false;
  footprint.fetch_add(size, std::memory_order_relaxed);
  return true;
}

void forget_footprint() { footprint.store(0, std::memory_order_relaxed); }

void note_mlockall() { locks_all.store(true, std::memory_order_relaxed); }

void unlock_memory(const void* start, size_t size) {
  if (locks_all.load(std::memory_order_relaxed)) quiet_syscall(SYS_munlock, start, size);
}

void* grow_private(void* start, size_t old_size, size_t new_size) {
  if (!add_to_footprint(new_size - old_size)) return nullptr;
  if (start != nullptr) {
    unlock_memory(start, old_size);
    return remap_memory(start, old_size, new_size);
  }
  void* fresh = map_memory(new_size, MAP_PRIVATE | MAP_ANONYMOUS);
  if (fresh == nullptr) return nullptr;
  unlock_memory(fresh, new_size);
  advise_memory(fresh, new_size, MADV_DONTFORK);
  return fresh;
}

}  // namespace allocswap::capture
