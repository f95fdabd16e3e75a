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

// A bit for each place where a pool is known to be, within half a TiB of where the kernel maps things.
class Pools {
 public:
  // A forked child inherits the bits.
  bool prepare() {
    if (bits_ != nullptr) return true;
    void* room = capture::add_to_footprint(kBytes)
                     ? capture::map_memory(kBytes, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)
                     : nullptr;
    if (room == nullptr) return false;
    capture::unlock_memory(room, kBytes);
    capture::advise_memory(room, kBytes, MADV_NOHUGEPAGE);
    first_ = reinterpret_cast<uintptr_t>(room) / kPoolSize - kCount / 2;
    bits_ = static_cast<std::atomic<uint64_t>*>(room);
    count_.store(kCount, std::memory_order_release);
    return true;
  }

  void forget_all() {
    if (bits_ != nullptr) capture::unmap_memory(std::exchange(bits_, nullptr), kBytes);
    count_ = 0;
  }

  [[gnu::always_inline]] bool covers(uintptr_t address) const {
    return address / kPoolSize - first_ < count_;
  }
  [[gnu::always_inline]] bool has(uintptr_t address) const {
    const uintptr_t index = address / kPoolSize - first_;
    return covers(address) && (bits_[index / 64].load(std::memory_order_relaxed) >> (index % 64) & 1) != 0;
  }
  void set(uintptr_t address, bool is_pool) {
    const uintptr_t index = address / kPoolSize - first_;
    if (covers(address) && has(address) != is_pool) bits_[index / 64] ^= uint64_t{1} << (index % 64);
  }

 private:
  static constexpr uintptr_t kCount = (uintptr_t{1} << 40) / kPoolSize, kBytes = kCount / 8;

  uintptr_t first_ = 0;
  std::atomic<uintptr_t> count_{0};
  std::atomic<uint64_t>* bits_ = nullptr;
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

[[gnu::always_inline]] inline const PoolHeader* pool_of(uintptr_t block) {
  return reinterpret_cast<const PoolHeader*>(block & -kPoolSize);
}

[[gnu::always_inline]] inline int64_t size_in_pool(void* block) {
  return int64_t{pool_of(reinterpret_cast<uintptr_t>(block))->size_class + 1} * int64_t{kSizeStep};
}

// Another interpreter may have a GIL of its own.
[[gnu::noinline]] void watch_for_reuse(void* block, size_t size) {
  if (newest_interpreter() != main_interpreter()) return reuse.forget(kEverywhere);
  if (size >= 3 * sizeof(uint64_t) && capture::process.live.may_hold(block)) reuse.add(block, size);
}

// A dead object has no references, or has a link to the next in their place.
[[gnu::noinline]] void move_reused_samples() {
  reuse.take_news([](void* block, uint64_t word) {
    if (word == 0 || pools.has(word))
      capture::rename_sample(block, size_in_pool(block), recording::kReusedName);
  });
}

[[gnu::always_inline]] inline void* follow_object(void* block, size_t size) {
  if (reuse.has_news()) [[unlikely]]
    move_reused_samples();
  return capture::Observer::allocated_in_pool(block, size, size_in_pool(block), watch_for_reuse);
}

// Even a small block comes from malloc if there was no memory for an arena.
[[gnu::noinline]] void* learn_pool(void* block, size_t size) {
  const auto address = reinterpret_cast<uintptr_t>(block);
  if (!pools.covers(address) || !capture::is_page_readable(address & -kPoolSize) ||
      pool_of(address)->size_class != (size - 1) / kSizeStep ||
      pool_of(address)->last_offset != kPoolSize - size_in_pool(block))
    return block;
  pools.set(address, true);
  return follow_object(block, size);
}

[[gnu::always_inline]] inline void* note_object(void* block, size_t size) {
  if (size - 1 >= kLargestInPool) [[unlikely]]
    return block;
  const GateIfAttached gate;
  if (!gate) return block;
  if (!pools.has(reinterpret_cast<uintptr_t>(block))) [[unlikely]]
    return learn_pool(block, size);
  return follow_object(block, size);
}

// Its size, or 0 if it is in no pool that we know.
[[gnu::always_inline]] inline int64_t note_end_of_object(void* block) {
  const GateIfAttached gate;
  if (!gate || !pools.has(reinterpret_cast<uintptr_t>(block))) return 0;
  const int64_t size = size_in_pool(block);
  capture::Observer::release_in_pool(block, size);
  return size;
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
  note_end_of_object(block);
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
  found.follows_objects_in = [](uintptr_t arena) { return wrap_pymalloc() && pools.covers(arena); };
  found.forget_objects_in = [](capture::AddressRange arena) {
    reuse.forget(arena);
    for (uintptr_t at = arena.start + kPoolSize - 1; at < arena.end; at += kPoolSize) pools.set(at, false);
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
