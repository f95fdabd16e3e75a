// Larger requests go on to malloc, and are recorded there. So each block is told by whether it is in a pool.
#include "shim/interpreters/pymalloc.h"

#include <sys/mman.h>
#include <utility>

#include "profiler/capture/observer.h"
#include "shim/interpreters/interpreters.h"
#include "shim/interpreters/reuse_watch.h"
#include "shim/record/gate.h"

namespace allocswap::shim {
namespace {

constexpr size_t kLargestInPool = 512, kPoolSize = 16 << 10, kArenaSize = 1 << 20, kSizeStep = 16;

constexpr capture::AddressRange kEverywhere{0, UINTPTR_MAX};

struct PoolHeader {
  std::array<uint64_t, 4> links;
  uint32_t arena, size_class, next_offset, last_offset;
};

// The size of the blocks in each pool, in steps, or 0 where no pool is known. It covers a quarter of a TiB
// around where the kernel maps things.
class Pools {
 public:
  // A forked child inherits it.
  bool prepare() {
    if (steps_ != nullptr) return true;
    void* room = capture::add_to_footprint(kCount)
                     ? capture::map_memory(kCount, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)
                     : nullptr;
    if (room == nullptr) return false;
    capture::unlock_memory(room, kCount);
    capture::advise_memory(room, kCount, MADV_NOHUGEPAGE);
    first_ = reinterpret_cast<uintptr_t>(room) / kPoolSize - kCount / 4 * 3;
    steps_ = static_cast<recording::Cell<uint8_t>*>(room);
    count_ = kCount;
    return true;
  }

  void forget_all() {
    if (steps_ != nullptr) capture::unmap_memory(std::exchange(steps_, nullptr), kCount);
    count_ = 0;
  }

  // Null beyond what it covers.
  [[gnu::always_inline]] recording::Cell<uint8_t>* entry_of(uintptr_t address) const {
    const uintptr_t count = count_, index = address / kPoolSize - first_;
    return index < count ? &steps_[index] : nullptr;
  }
  [[gnu::always_inline]] int64_t size_in(const void* block) const {
    const uintptr_t count = count_, index = reinterpret_cast<uintptr_t>(block) / kPoolSize - first_;
    if (index >= count) [[unlikely]]
      return 0;
    return steps_[index].get() * int64_t{kSizeStep};
  }

 private:
  static constexpr uintptr_t kCount = (uintptr_t{1} << 38) / kPoolSize;

  uintptr_t first_ = 0;
  std::atomic<uintptr_t> count_{0};
  recording::Cell<uint8_t>* steps_ = nullptr;
};

// PyMemAllocatorEx. Ours keeps pymalloc's context, so a thread may see any mix of the two while they change
// places.
struct Domain {
  void* context;
  void* (*malloc)(void* context, size_t size);
  void* (*calloc)(void* context, size_t count, size_t size);
  void* (*realloc)(void* context, void* block, size_t size);
  void (*free)(void* context, void* block);
};
constexpr std::array kDomains{1, 2};  // PYMEM_DOMAIN_MEM and PYMEM_DOMAIN_OBJ.

constinit Pools pools;
constinit ReuseWatch reuse;
constinit Domain pymalloc{};
void* (*newest_interpreter)() = nullptr;
void* (*main_interpreter)() = nullptr;
void (*get_domain)(int number, Domain* domain) = nullptr;
void (*set_domain)(int number, const Domain* domain) = nullptr;
const char* (*name_of_allocator)() = nullptr;
constinit std::atomic<bool> is_wrapped{false};

// A dead object has no references, or has a link to the next in their place.
void move_if_dead(void* block, uint64_t count) {
  if (count == 0 || pools.size_in(reinterpret_cast<void*>(count)) != 0)
    capture::rename_sample(block, pools.size_in(block), recording::kReusedName);
}

// Another interpreter may have a GIL of its own.
bool can_watch_reuse() {
  if (newest_interpreter() == main_interpreter()) return true;
  reuse.forget(kEverywhere);
  return false;
}

[[gnu::noinline]] void* sample_object(void* block, size_t size, int64_t given) {
  const bool is_alone = can_watch_reuse();
  if (is_alone) reuse.look_at_older(move_if_dead);
  capture::take_sample(block, size, given, capture::kMayBeWritten);
  if (is_alone && size >= 3 * sizeof(uint64_t) && capture::process.live.may_hold(block))
    reuse.add(block, size);
  return block;
}

// Even a small block comes from malloc if there was no memory for an arena.
int64_t learn_size_in_pool(const void* block) {
  const auto address = reinterpret_cast<uintptr_t>(block);
  recording::Cell<uint8_t>* entry = pools.entry_of(address);
  if (entry == nullptr || (entry->get() == 0 && !capture::is_page_readable(address & -kPoolSize))) return 0;
  const auto& pool = *reinterpret_cast<const PoolHeader*>(address & -kPoolSize);
  const size_t size = (size_t{pool.size_class} + 1) * kSizeStep;
  entry->set(size <= kLargestInPool && pool.last_offset == kPoolSize - size ? size / kSizeStep : 0);
  return pools.size_in(block);
}

[[gnu::noinline]] void* note_object_slowly(void* block, size_t size) {
  if (!capture::is_attached() && !capture::prepare_thread()) return block;
  if (reuse.has_news() && can_watch_reuse()) reuse.look_at_newest(move_if_dead);
  const int64_t given = learn_size_in_pool(block);
  return given != 0 && capture::Observer::counts_in_pool(size, given) ? sample_object(block, size, given)
                                                                      : block;
}

// Its slow paths are jumps, so that the fast one saves no registers.
[[gnu::always_inline]] inline void* note_object(void* block, size_t size) {
  if (size - 1 >= kLargestInPool) [[unlikely]]
    return block;
  const GateIfAttached gate;
  if (!gate) return block;
  const auto given = static_cast<int64_t>((size + kSizeStep - 1) & -kSizeStep);
  if (pools.size_in(block) != given || reuse.has_news() || !capture::is_attached()) [[unlikely]]
    return note_object_slowly(block, size);
  if (capture::Observer::counts_in_pool(size, given)) [[unlikely]]
    return sample_object(block, size, given);
  return block;
}

// Its size, or 0 if it is in no pool that we know.
[[gnu::noinline]] int64_t note_end_of_object(void* block) {
  const GateIfAttached gate;
  const int64_t given = gate ? pools.size_in(block) : 0;
  if (given != 0 && (capture::is_attached() || capture::prepare_thread()) &&
      capture::Observer::counts_release_in_pool(block, given))
    capture::release_sampled(block, given, [](void*) {});
  return given;
}

[[gnu::noinline]] void free_slowly(void* context, void* block) {
  note_end_of_object(block);
  pymalloc.free(context, block);
}

[[gnu::noinline]] void free_sample(void* context, void* block, int64_t given) {
  capture::release_sampled(block, given, [](void*) {});
  pymalloc.free(context, block);
}

void* wrapped_malloc(void* context, size_t size) { return note_object(pymalloc.malloc(context, size), size); }

void* wrapped_calloc(void* context, size_t count, size_t size) {
  return note_object(pymalloc.calloc(context, count, size), count * size);
}

// A block of malloc's stays with malloc, however small it gets.
void* wrapped_realloc(void* context, void* block, size_t size) {
  const int64_t old_size = note_end_of_object(block);
  void* resized = pymalloc.realloc(context, block, size);
  if (block != nullptr && old_size == 0) return resized;
  if (resized != nullptr) return note_object(resized, size);
  note_object(block, old_size);
  return nullptr;
}

void wrapped_free(void* context, void* block) {
  if (std::is_same_v<GateIfAttached, Gate> || !capture::is_attached()) [[unlikely]]
    return free_slowly(context, block);
  if (const int64_t given = pools.size_in(block);
      given != 0 && capture::Observer::counts_release_in_pool(block, given)) [[unlikely]]
    return free_sample(context, block, given);
  pymalloc.free(context, block);
}

// Ours may be in place from an earlier attachment, if tracemalloc lay over it then.
bool wrap_pymalloc() {
  if (is_wrapped) return true;
  Domain current{};
  get_domain(kDomains[1], &current);
  const char* name = name_of_allocator();
  const bool is_ours = current.malloc == wrapped_malloc;
  if (!(is_ours || (name != nullptr && std::string_view(name) == "pymalloc")) || !pools.prepare())
    return false;
  if (!is_ours) pymalloc = current;
  const Domain ours{current.context, wrapped_malloc, wrapped_calloc, wrapped_realloc, wrapped_free};
  for (const int number : kDomains) set_domain(number, &ours);
  return is_wrapped = true;
}

}  // namespace

void prepare_pymalloc(const LoadedObject& file, capture::Interpreter& found) {
  found.heap_step = kArenaSize;
  int (*is_running)() = nullptr;
  // A leak check is of malloc's blocks, as valgrind's is.
  if (capture::header->checks_leaks != 0 || !find_in(file, "PyMem_GetAllocator", get_domain) ||
      !find_in(file, "PyMem_SetAllocator", set_domain) || !find_in(file, "Py_IsInitialized", is_running) ||
      !find_in(file, "PyInterpreterState_Head", newest_interpreter) ||
      !find_in(file, "PyInterpreterState_Main", main_interpreter) ||
      !find_in(file, "_PyMem_GetCurrentAllocatorName", name_of_allocator))
    return;
  const auto type = [&](const char* name) { return reinterpret_cast<uintptr_t>(file.find(name)); };
  reuse.numbers = {type("PyFloat_Type"), type("PyLong_Type")};
  reuse.containers = {type("PyDict_Type"), type("PyList_Type"), type("PyTuple_Type")};
  found.follows_objects_in = [](uintptr_t arena) {
    return wrap_pymalloc() && pools.entry_of(arena) != nullptr;
  };
  found.forget_objects_in = [](capture::AddressRange arena) {
    reuse.forget(arena);
    for (uintptr_t at = arena.start + kPoolSize - 1; at < arena.end; at += kPoolSize) {
      if (recording::Cell<uint8_t>* entry = pools.entry_of(at)) entry->set(0);
    }
  };
  if (is_running() != 0) wrap_pymalloc();
}

void unwrap_pymalloc(bool is_python_loaded) {
  pools.forget_all();
  reuse.forget(kEverywhere);
  if (!is_wrapped.exchange(false) || !is_python_loaded) return;
  for (const int number : kDomains) {
    Domain current{};
    get_domain(number, &current);
    if (current.malloc == wrapped_malloc) set_domain(number, &pymalloc);
  }
}

}  // namespace allocswap::shim
