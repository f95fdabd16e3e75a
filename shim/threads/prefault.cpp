// An allocator uses a fresh range from its low end. We leave one huge page of every few untouched, as a
// marker. When the program has touched a marker, all before it counts as used, and more is faulted in.
#include "shim/threads/prefault.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "kernel/keep_errno.h"
#include "kernel/lock.h"
#include "kernel/system_call.h"
#include "shim/loader/rebind.h"
#include "shim/loader/settings.h"
#include "shim/swap/backend.h"
#include "shim/threads/helper_thread.h"

namespace allocswap::shim {
namespace {

constexpr uintptr_t kHugePage = settings::kPrefaultedPage;
constexpr uintptr_t kBetweenMarkers = 8 * kHugePage;

struct FreshRange {
  uintptr_t start = 0, end = 0;
  uintptr_t marker = 0;    // The first that the program has not touched.
  uintptr_t ready = 0;     // We have dealt with all before this.
  uintptr_t unproven = 0;  // The bytes that we faulted in beyond the last marker that was touched.
  uintptr_t proven = 0;    // The bytes before that marker.

  [[nodiscard]] bool is_marker(uintptr_t page) const {
    return (page - start) % kBetweenMarkers == 0 || page == end - kHugePage;
  }
};

// The lock keeps a range mapped while we fault it in, since its addresses could go to a file next.
constinit Lock ranges_lock{};
constinit std::array<FreshRange, 16> fresh_ranges{};
constinit std::atomic<bool> is_changing_list{false};
constinit size_t ranges_evicted = 0;
constinit uintptr_t proven_bytes = 0, unproven_bytes = 0;
constinit uintptr_t last_break = 0;  // 0 unless the allocator is glibc, whose own calls we cannot see.
constinit std::atomic<bool> has_grown{true};
constinit long last_growth = 0;
// A child that skipped the fork handlers may have inherited the lock taken.
constinit long watched_process = 0;
constinit std::optional<long> page_map;  // In the helper's own table of descriptors.

// Empty if it has no room for a page between two markers.
FreshRange range_within(uintptr_t start, uintptr_t end) {
  start = (start + kHugePage - 1) & -kHugePage;
  end &= -kHugePage;
  return end < start + 3 * kHugePage ? FreshRange{} : FreshRange{start, end, start, start};
}

void add_range(uintptr_t start, uintptr_t end) {
  const FreshRange added = range_within(start, end);
  if (added.end == 0) return;
  const Locked locked(ranges_lock);
  // What we faulted in for an evicted range is still resident, and so still counts.
  auto* place =
      std::find_if(fresh_ranges.begin(), fresh_ranges.end(), [](const auto& each) { return each.end == 0; });
  if (place == fresh_ranges.end())
    place = std::find_if(fresh_ranges.begin(), fresh_ranges.end(),
                         [](const auto& each) { return each.marker >= each.end; });
  if (place == fresh_ranges.end()) place = &fresh_ranges[ranges_evicted++ % fresh_ranges.size()];
  is_changing_list = true;
  *place = added;
  is_changing_list = false;
  has_grown = true;
}

void drop_ranges(uintptr_t start, uintptr_t end) {
  const Locked locked(ranges_lock);
  std::optional<uintptr_t> proven;
  is_changing_list = true;
  for (FreshRange& range : fresh_ranges) {
    if (range.start >= end || range.end <= start) continue;
    unproven_bytes -= range.unproven;
    proven = proven.value_or(0) + range.proven;
    // An allocator maps too much, and cuts off the ends to align the rest.
    range = end >= range.end ? range_within(range.start, start) : range_within(end, range.end);
  }
  is_changing_list = false;
  proven_bytes -= std::min(proven_bytes, proven.value_or(end - start));
}

int advise_and_note(void* start, size_t size, int advice) {
  const int result = madvise(start, size, advice);
  if (result == 0 && advice == MADV_HUGEPAGE && watched_process == system_call(SYS_getpid)) {
    add_range(reinterpret_cast<uintptr_t>(start), reinterpret_cast<uintptr_t>(start) + size);
    wake_helper_thread();
  }
  return result;
}

int note_and_unmap(void* start, size_t size) {
  if (watched_process == system_call(SYS_getpid))
    drop_ranges(reinterpret_cast<uintptr_t>(start), reinterpret_cast<uintptr_t>(start) + size);
  return munmap(start, size);
}

void follow_break() {
  const auto now = static_cast<uintptr_t>(system_call(SYS_brk, 0));
  if (now > last_break) add_range(last_break, now);
  if (now < last_break) drop_ranges(now, last_break);
  last_break = now;
}

bool is_resident(uintptr_t page) {
  if (unsigned char state = 0; !page_map)
    return system_call(SYS_mincore, page, 1, &state) == 0 && (state & 1) != 0;
  uint64_t entry = 0;
  system_call(SYS_pread64, *page_map, &entry, sizeof entry, page / processor::page_size() * sizeof entry);
  return entry >> 63 != 0;
}

// One step, so that the allocator never waits long for the lock. False if nothing is due.
bool advance(FreshRange& range) {
  const Locked locked(ranges_lock);
  if (range.marker >= range.end) return false;
  if (is_resident(range.marker)) {
    const uintptr_t passed = range.marker;
    for (range.marker += kHugePage; range.marker < range.end && !range.is_marker(range.marker);)
      range.marker += kHugePage;
    range.ready = std::max(range.ready, passed + kHugePage);
    const uintptr_t still_unproven = std::min(range.unproven, range.ready - passed - kHugePage);
    unproven_bytes -= std::exchange(range.unproven, still_unproven) - still_unproven;
    proven_bytes += passed - range.start - range.proven;
    range.proven = passed - range.start;
    return true;
  }
  // A small heap gains nothing, and a range that the program has left must not stop all the others for good.
  const uintptr_t allowed = std::min(proven_bytes, 2 * kBetweenMarkers + proven_bytes / 32);
  if (range.marker == range.start || range.ready >= std::min(range.marker + kBetweenMarkers, range.end) ||
      unproven_bytes + kHugePage > allowed)
    return false;
  const uintptr_t page = std::exchange(range.ready, range.ready + kHugePage);
  if (range.is_marker(page) || is_resident(page)) return true;
  if (system_call(SYS_madvise, page, kHugePage, settings::kPopulateWrite) != 0)
    return range.ready = range.end, false;
  range.unproven += kHugePage;
  unproven_bytes += kHugePage;
  return true;
}

}  // namespace

void watch_heap() {
  watched_process = system_call(SYS_getpid);
  const LoadedObject allocator = backend_object();
  if (allocator.is_libc()) {
    last_break = system_call(SYS_brk, 0);
    return;
  }
  visit_objects([&](const LoadedObject& object) {
    const bool helps_with_pages =
        recording::is_own_library(object.path()) && std::strstr(object.path(), "-thp-") != nullptr;
    if (object.start() != allocator.start() && !helps_with_pages) return false;
    rebind(object, "madvise", advise_and_note);
    rebind(object, "munmap", note_and_unmap);
    return false;
  });
}

void watch_heap_afresh() {
  ranges_lock = false;
  if (is_changing_list.exchange(false)) fresh_ranges = {};
  for (FreshRange& range : fresh_ranges) range = range_within(range.start, range.end);
  has_grown = true;
  proven_bytes = unproven_bytes = 0;
  watched_process = system_call(SYS_getpid);
}

// systemd's usual filter kills for mincore, and we cannot read a filter that we inherited.
void prepare_to_fault_ahead() {
  page_map.reset();
  if (system_call(SYS_prctl, PR_GET_SECCOMP) == 0) return;
  page_map = system_call(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE) == 0
                 ? system_call(SYS_openat, AT_FDCWD, "/proc/self/pagemap", O_RDONLY | O_CLOEXEC)
                 : -1;
}

long fault_heap_ahead(long milliseconds_now) {
  if (last_break != 0) follow_break();
  for (FreshRange& range : fresh_ranges) {
    while (advance(range)) has_grown = true;
  }
  if (has_grown.exchange(false)) last_growth = milliseconds_now;
  return 1 + (milliseconds_now - last_growth) / 16;
}

}  // namespace allocswap::shim
