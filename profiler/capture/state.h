// The recorder's state in one process and in one thread.
#pragma once

#include <bitset>
#include <cerrno>

#include "profiler/capture/block_sizes.h"
#include "profiler/capture/chunk_writer.h"
#include "profiler/capture/interpreter.h"
#include "profiler/capture/live_table.h"
#include "profiler/capture/mapping_table.h"
#include "profiler/capture/modules.h"
#include "profiler/capture/peak_choice.h"
#include "profiler/capture/sampling.h"
#include "profiler/capture/site_table.h"
#include "profiler/capture/stack_memo.h"

namespace allocswap::capture {

inline constexpr size_t kLargestSmallSize = 1024;

struct ThreadSlot {
  const void* owner;
  recording::Counters* counters;
  Stack* stack;
  StackMemo* memo;
};

// The kernel zeroes this in a forked child, however it was forked. That frees every lock, empties
// every table, and sends the child's next call down the slow path, which makes it a new record.
struct alignas(processor::kLargestPage) ProcessState {
  std::atomic<uint64_t> epoch{};  // 0 until attached.
  recording::Process* record = nullptr;
  recording::Mode mode{};
  bool checks_leaks = false;
  uint64_t seed = 0;

  alignas(recording::kCacheLine) Lock attach_lock{};
  Lock module_lock{}, libunwind_lock{};
  std::bitset<kModuleLimit> recorded_modules;
  ChunkWriter writer;
  GrowingArray<ThreadSlot> thread_slots;
  std::atomic<uint32_t> thread_slot_count{};
  uint32_t thread_count = 0;
  alignas(recording::kCacheLine) Lock heap_lock{};  // For the next two, and the record's sums.
  Pace pace;
  PeakChoice peak_choice;
  alignas(recording::kCacheLine) recording::Cell<int64_t> most_given;

  MappingTable mappings;
  SiteTable sites;
  LiveTable live;
};

struct ThreadState {
  static constexpr uint64_t kDetached = UINT64_MAX;

  uint64_t epoch = kDetached;  // The fast path is open while this equals the process's.
  recording::Counters* counters = nullptr;
  Sampler sampler;
  int64_t most_unsettled = 0, settlings = 0;
  uint64_t attached_epoch = kDetached;
  // A block is temporary if it is freed while the countdown still stands where its sample left it.
  uintptr_t last_sample = 0;  // Its complement, which a census does not take for a pointer.
  int64_t countdown_after_sample = 0;
  double last_samples_cost = 0;  // In nanoseconds.
  AddressRange readable_stack;
  Stack* stack = nullptr;  // Room for a walk, which a coroutine's stack may not have.
  StackMemo* memo = nullptr;
  uint32_t walks = 0;
  uint32_t slot = 0;
  uint16_t number = 0;
  bool paused = false;
  bool busy = false;  // In our own code, which a signal handler must not enter again.
};

#pragma GCC visibility push(hidden)
extern constinit ProcessState process;
[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadState this_thread;
extern constinit recording::Header* header;
extern constinit bool has_guests;
extern constinit SizeOfBlock* size_of_block;
// An allocator with size classes always gives the same for a size, so it is asked only once. 0 until then.
extern constinit recording::Cell<bool> has_size_classes;
extern constinit std::array<recording::Cell<uint16_t>, kLargestSmallSize + 1> given_for_size;
// A forked child keeps it, as it keeps the blocks.
alignas(processor::kLargestPage) extern constinit BlockSizes block_sizes;
// A smaller request is taken to succeed. None is, under a limit on the process's memory.
extern constinit recording::Cell<size_t> least_doubtful_size;
extern constinit std::atomic<bool> can_read_clock;
// Of the whole heap. It is private memory, so a forked child finds here what it was given.
extern constinit recording::Cell<int64_t> rough_live_bytes;
#pragma GCC visibility pop

void note_limits();
// Both are false if nothing is to be recorded. Call the first while busy.
bool attach_process();
bool prepare_thread();
bool make_room_for_walks();

// With the lines of an interpreter, if the process has one. Null if there is no memory for it.
[[gnu::always_inline]] inline Stack* walk_stack(const Registers& caller) {
  if (this_thread.stack == nullptr && !make_room_for_walks()) return nullptr;
  const Interpreter* known = interpreter.load(std::memory_order_acquire);
  unwind(caller, this_thread.readable_stack, *this_thread.stack,
         known != nullptr && known->is_folded ? known->module : Stack::kInterpreted);
  // The walk may be the first to have met it.
  if ((known = interpreter.load(std::memory_order_acquire)) != nullptr)
    add_interpreted_lines(*known, *this_thread.stack);
  return this_thread.stack;
}

// Spans all of our code but the fast paths. Its fences also keep arithmetic from moving out of it.
class Busy {
 public:
  Busy() {
    this_thread.busy = true;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;
  ~Busy() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    this_thread.busy = false;
  }

 private:
  processor::KeepFloatState float_state_;
};

}  // namespace allocswap::capture
