#include "profiler/capture/private_memory.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "profiler/capture/keep_errno.h"

namespace allocswap::capture {
namespace {

template <typename... Arguments>
long quiet_syscall(long number, Arguments... arguments) {
  const KeepErrno keep_errno;
  const long result = syscall(number, arguments...);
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

void* grow_private(void* start, size_t old_size, size_t new_size) {
  if (start != nullptr) return remap_memory(start, old_size, new_size);
  void* fresh = map_memory(new_size, MAP_PRIVATE | MAP_ANONYMOUS);
  if (fresh != nullptr) advise_memory(fresh, new_size, MADV_DONTFORK);
  return fresh;
}

}  // namespace allocswap::capture
