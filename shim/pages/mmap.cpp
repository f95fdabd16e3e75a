// Huge pages for an allocator that we know nothing about: advise the memory that it maps.
#include <dlfcn.h>
#include <link.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>

#include "shim/pages/huge_pages.h"
#include "shim/swap/backend.h"

namespace {

namespace shim = allocswap::shim;
namespace processor = allocswap::processor;

size_t region_size() { return 32 * processor::huge_page_size(); }

// Mappings smaller than a huge page can only get one by lying side by side, so they are cut from an
// aligned region. This is the next free byte of it; a multiple of its size means that none is left.
constinit std::atomic<uintptr_t> next_free{0};

void* map_from_kernel(void* address, size_t size, int protection, int flags, int file, off_t offset) {
  return reinterpret_cast<void*>(syscall(SYS_mmap, address, size, protection, flags, file, offset));
}

uintptr_t map_region() {
  void* raw = map_from_kernel(nullptr, 2 * region_size(), PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (raw == MAP_FAILED) return 0;
  const auto first = reinterpret_cast<uintptr_t>(raw);
  const uintptr_t start = (first + region_size() - 1) & -region_size();
  if (start > first) munmap(raw, start - first);
  munmap(reinterpret_cast<void*>(start + region_size()), first + region_size() - start);
  shim::advise_huge_pages(reinterpret_cast<void*>(start), region_size());
  return start;
}

void* cut_from_region(size_t size) {
  // An allocator that was built for larger pages than the kernel's would unmap a start that is not aligned.
  const size_t alignment = std::min(size & -size, processor::kLargestPage);
  for (uintptr_t start = next_free;;) {
    const size_t left = -start % region_size(), gap = -start % alignment;
    if (gap + size <= left) {
      if (!next_free.compare_exchange_weak(start, start + gap + size)) continue;
      if (gap > 0) munmap(reinterpret_cast<void*>(start), gap);
      return reinterpret_cast<void*>(start + gap);
    }
    const uintptr_t region = map_region();
    if (region == 0) return nullptr;
    if (next_free.compare_exchange_strong(start, region + size)) {
      if (left > 0) munmap(reinterpret_cast<void*>(start), left);
      return reinterpret_cast<void*>(region);
    }
    munmap(reinterpret_cast<void*>(region), region_size());
  }
}

// The launcher lists the allocator straight after this library. TBB's proxy leaves the mapping to a
// second library, which only its name gives away.
bool is_allocator_code(void* address) {
  dl_find_object caller;
  dl_find_object self;
  if (_dl_find_object(address, &caller) != 0 || _dl_find_object(&next_free, &self) != 0) return false;
  return caller.dlfo_link_map == self.dlfo_link_map->l_next ||
         std::strstr(caller.dlfo_link_map->l_name, "/libtbbmalloc.") != nullptr;
}

}  // namespace

extern "C" {

// The profiler calls this for the allocator, since it stands between the two.
ALLOCSWAP_EXPORT void* allocswap_map_heap(void* address, size_t size, int protection, int flags, int file,
                                          off_t offset) {
  const bool is_heap = (flags & ~(MAP_NORESERVE | MAP_FIXED)) == (MAP_PRIVATE | MAP_ANONYMOUS);
  if (is_heap && address == nullptr && protection == (PROT_READ | PROT_WRITE) &&
      size - 1 < region_size() / 8) {
    if (void* start = cut_from_region(processor::whole_pages(size))) return start;
  }
  void* start = map_from_kernel(address, size, protection, flags, file, offset);
  if (is_heap && start != MAP_FAILED) shim::advise_huge_pages(start, size);
  return start;
}

ALLOCSWAP_EXPORT void* mmap(void* address, size_t size, int protection, int flags, int file,
                            off_t offset) noexcept {
  return (is_allocator_code(__builtin_return_address(0)) ? allocswap_map_heap : map_from_kernel)(
      address, size, protection, flags, file, offset);
}

[[gnu::alias("mmap")]] ALLOCSWAP_EXPORT void* mmap64(void* address, size_t size, int protection, int flags,
                                                     int file, off64_t offset) noexcept;

}  // extern "C"
