// mlockall takes every mapping, and counts each against the program's limit. Ours are left out.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>

#include "kernel/system_call.h"
#include "profiler/capture/observer.h"
#include "shim/loader/next_function.h"
#include "shim/record/second_unwinder.h"

namespace allocswap::shim {
namespace {

using capture::AddressRange;

constinit NextFunction next_mlockall{"mlockall"};

[[gnu::constructor]] void find_mlockall() { next_mlockall.find(); }

void visit_own_memory(capture::VisitMemory visit) {
  const LoadedObject shim = this_library();
  visit(reinterpret_cast<void*>(shim.start()), shim.end() - shim.start());
#ifdef ALLOCSWAP_USES_LIBUNWIND
  visit_memory_of_libunwind(visit);
#endif
  capture::visit_recorders_memory(visit);
}

// The lowest range of ours that ends above `address`.
AddressRange own_range_after(uintptr_t address) {
  static constinit thread_local AddressRange lowest;
  static constinit thread_local uintptr_t after;
  lowest = {UINTPTR_MAX, UINTPTR_MAX};
  after = address;
  visit_own_memory([](void* start, size_t size) {
    const auto first = reinterpret_cast<uintptr_t>(start);
    if (const uintptr_t end = processor::whole_pages(first + size); end > after && first < lowest.start)
      lowest = {first, end};
  });
  return lowest;
}

template <typename Visit>
void visit_all_but_ours(AddressRange mapping, Visit visit) {
  for (AddressRange ours; mapping.start < mapping.end; mapping.start = ours.end) {
    ours = own_range_after(mapping.start);
    if (ours.start > mapping.start) visit(mapping.start, std::min(ours.start, mapping.end) - mapping.start);
  }
}

// Each line of the list starts "START-END ".
template <typename Visit>
bool visit_programs_memory(Visit visit) {
  const long list = system_call(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
  if (list < 0) return false;
  std::array<uintptr_t, 2> bounds{};
  size_t field = 0;
  std::array<char, 256> text;
  for (long length = 0; (length = system_call(SYS_read, list, text.data(), text.size())) > 0;) {
    for (const char letter : std::span(text).first(length)) {
      if (letter == '\n') {
        const bool is_kernels = static_cast<intptr_t>(bounds[0]) < 0;
        if (!is_kernels) visit_all_but_ours({bounds[0], bounds[1]}, visit);
        bounds = {}, field = 0;
      } else if (letter == '-' || letter == ' ') {
        ++field;
      } else if (field < bounds.size()) {
        bounds[field] = bounds[field] * 16 + (letter <= '9' ? letter - '0' : letter - 'a' + 10);
      }
    }
  }
  system_call(SYS_close, list);
  return true;
}

// As the kernel does, it changes nothing unless all fits.
bool lock_each_mapping(int flags) {
  size_t total = 0;
  rlimit limit{};
  if (!visit_programs_memory([&](uintptr_t, size_t size) { total += size; }) ||
      system_call(SYS_prlimit64, 0, RLIMIT_MEMLOCK, nullptr, &limit) != 0 || total > limit.rlim_cur)
    return false;
  // The first call only marks the pages. The second faults in those that can be.
  return visit_programs_memory([&](uintptr_t start, size_t size) {
    system_call(SYS_mlock2, start, size, MLOCK_ONFAULT);
    if ((flags & MCL_ONFAULT) == 0) system_call(SYS_mlock, start, size);
  });
}

}  // namespace

// The kernel refuses at once if the whole address space is over the limit, which may be our doing.
extern "C" ALLOCSWAP_EXPORT int mlockall(int flags) noexcept {
  const int own_errno = errno;
  if (next_mlockall.call(flags) != 0) {
    if (errno != ENOMEM) return -1;
    if (!lock_each_mapping(flags)) return errno = ENOMEM, -1;
    if ((flags & MCL_FUTURE) != 0 && next_mlockall.call(flags & ~MCL_CURRENT) != 0) return -1;
  }
  capture::note_mlockall();
  visit_own_memory([](void* start, size_t size) { capture::unlock_memory(start, size); });
  errno = own_errno;
  return 0;
}

}  // namespace allocswap::shim
