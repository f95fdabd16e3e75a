#include "shim/swap/controls.h"

#include <malloc.h>
#include <sys/single_threaded.h>

#include <algorithm>
#include <bit>

#include "shim/swap/backend.h"

namespace allocswap::shim {
namespace {

// The start of mimalloc's mi_heap_area_t.
struct MimallocArea {
  void* blocks;
  size_t reserved, committed, used_blocks, block_size;
};
using AreaVisitor = bool(const void* heap, const MimallocArea*, void* block, size_t size, void* argument);

// Those of other allocators are null.
constinit struct {
  int (*jemalloc_control)(const char* name, void* old_value, size_t* old_size, void* value, size_t size);
  void (*jemalloc_print)(void*, void*, const char*);
  void (*tcmalloc_release)();
  int (*tcmalloc_property)(const char* name, size_t* value);
  void (*mimalloc_collect)(bool);
  void (*mimalloc_info)(size_t*, size_t*, size_t*, size_t*, size_t*, size_t* committed, size_t*, size_t*);
  void* (*mimalloc_heap)();
  bool (*mimalloc_visit)(const void* heap, bool visit_blocks, AreaVisitor*, void* argument);
  void (*mimalloc_print)(void*);
  int (*tbb_command)(int, void*);
  int (*trim)(size_t);
  struct mallinfo2 (*info)();
  void (*print)();
} api{};

template <typename Function>
void look_up(Function*& function, const LoadedObject& object, const char* name) {
  if (function == nullptr) function = reinterpret_cast<Function*>(object.find(name));
}

struct mallinfo2 heap_of(size_t live, size_t held) {
  struct mallinfo2 figures {};
  figures.arena = std::max(held, live);
  figures.uordblks = live;
  figures.fordblks = figures.arena - live;
  return figures;
}

size_t jemalloc_figure(const char* name) {
  size_t value = 0;
  size_t size = sizeof value;
  api.jemalloc_control(name, &value, &size, nullptr, 0);
  return value;
}

size_t tcmalloc_figure(const char* name) {
  size_t value = 0;
  api.tcmalloc_property(name, &value);
  return value;
}

// mimalloc keeps no total of its blocks, and only a heap's own thread may walk it. So with several threads,
// all that it has committed counts as in use.
struct mallinfo2 mimalloc_figures() {
  size_t committed = 0;
  api.mimalloc_info(nullptr, nullptr, nullptr, nullptr, nullptr, &committed, nullptr, nullptr);
  if (__libc_single_threaded == 0 || api.mimalloc_heap == nullptr) return heap_of(committed, committed);
  size_t live = 0;
  const auto add = [](const void*, const MimallocArea* area, void*, size_t, void* sum) {
    *static_cast<size_t*>(sum) += area->used_blocks * area->block_size;
    return true;
  };
  api.mimalloc_visit(api.mimalloc_heap(), false, add, &live);
  return heap_of(live, committed);
}

struct mallinfo2 heap_figures() {
  if (api.jemalloc_control != nullptr) {
    uint64_t epoch = 1;  // Writing this refreshes the figures.
    api.jemalloc_control("epoch", nullptr, nullptr, &epoch, sizeof epoch);
    return heap_of(jemalloc_figure("stats.allocated"), jemalloc_figure("stats.resident"));
  }
  if (api.tcmalloc_property != nullptr) {
    return heap_of(
        tcmalloc_figure("generic.current_allocated_bytes"),
        tcmalloc_figure("generic.heap_size") - tcmalloc_figure("tcmalloc.pageheap_unmapped_bytes"));
  }
  return api.mimalloc_info != nullptr ? mimalloc_figures() : api.info();
}

}  // namespace

void find_controls() {
  if (api.info != nullptr) return;
  const LoadedObject allocator = backend_object();
  look_up(api.jemalloc_control, allocator, "mallctl");
  look_up(api.jemalloc_print, allocator, "malloc_stats_print");
  look_up(api.tcmalloc_release, allocator, "MallocExtension_ReleaseFreeMemory");
  look_up(api.tcmalloc_property, allocator, "MallocExtension_GetNumericProperty");
  look_up(api.mimalloc_collect, allocator, "mi_collect");
  look_up(api.mimalloc_info, allocator, "mi_process_info");
  // From version 3, a heap gives up its full pages, and a walk would miss them.
  if (auto* version = reinterpret_cast<int (*)()>(allocator.find("mi_version"));
      version != nullptr && version() < 300)
    look_up(api.mimalloc_heap, allocator, "mi_heap_get_default");
  look_up(api.mimalloc_visit, allocator, "mi_heap_visit_blocks");
  look_up(api.mimalloc_print, allocator, "mi_stats_print");
  look_up(api.print, allocator, "tc_malloc_stats");
  // TBB's proxy has malloc, and the library behind it has the rest.
  if (allocator.find("__TBB_malloc_proxy") != nullptr)
    api.tbb_command = reinterpret_cast<int (*)(int, void*)>(find_later("scalable_allocation_command"));
  for (const LoadedObject& object : {allocator, loaded_libc()}) {
    look_up(api.trim, object, "malloc_trim");
    look_up(api.print, object, "malloc_stats");
    look_up(api.info, object, "mallinfo2");
  }
}

int release_free_memory(size_t pad) {
  find_controls();
  if (api.jemalloc_control != nullptr) {
    api.jemalloc_control("thread.tcache.flush", nullptr, nullptr, nullptr, 0);
    return api.jemalloc_control("arena.4096.purge", nullptr, nullptr, nullptr, 0) == 0 ? 1
                                                                                       : 0;  // All arenas.
  }
  if (api.tcmalloc_release != nullptr) return api.tcmalloc_release(), 1;
  if (api.mimalloc_collect != nullptr) return api.mimalloc_collect(true), 1;
  if (api.tbb_command != nullptr) return api.tbb_command(0, nullptr) == 0 ? 1 : 0;
  return api.trim(pad);
}

void switch_background_threads(bool runs) {
  if (api.jemalloc_control != nullptr)
    api.jemalloc_control("background_thread", nullptr, nullptr, &runs, sizeof runs);
}

extern "C" {

ALLOCSWAP_EXPORT int malloc_trim(size_t pad) noexcept { return release_free_memory(pad); }

ALLOCSWAP_EXPORT struct mallinfo2 mallinfo2() noexcept {
  find_controls();
  return heap_figures();
}

// Its fields wrap around, as glibc's do.
ALLOCSWAP_EXPORT struct mallinfo mallinfo() noexcept {
  find_controls();
  const auto wide = std::bit_cast<std::array<size_t, 10>>(heap_figures());
  std::array<int, 10> narrow{};
  std::copy(wide.begin(), wide.end(), narrow.begin());
  return std::bit_cast<struct mallinfo>(narrow);
}

ALLOCSWAP_EXPORT void malloc_stats() noexcept {
  find_controls();
  if (api.jemalloc_print != nullptr)
    return api.jemalloc_print(nullptr, nullptr, "gmdablxeh");  // Totals only.
  api.mimalloc_print != nullptr ? api.mimalloc_print(nullptr) : api.print();
}

}  // extern "C"

}  // namespace allocswap::shim
