// The first call in a process or a thread, and every call during start-up.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "kernel/keep_errno.h"
#include "kernel/system_call.h"
#include "profiler/capture/modules.h"
#include "profiler/capture/observer.h"

namespace allocswap::capture {

constinit ProcessState process;
constinit thread_local ThreadState this_thread;
constinit recording::Header* header = nullptr;
constinit bool has_guests = false;
constinit SizeOfBlock* size_of_block = size_is_unknown;
constinit recording::Cell<bool> has_size_classes;
alignas(processor::kLargestPage) constinit BlockSizes block_sizes;
constinit std::array<recording::Cell<uint16_t>, kLargestSmallSize + 1> given_for_size{};
constinit recording::Cell<size_t> least_doubtful_size{};
constinit std::atomic<bool> can_read_clock{true};
constinit recording::Cell<int64_t> rough_live_bytes{};

namespace {

constinit uint64_t generation = 0;        // Survives a fork, so a child's epoch differs from its parent's.
constinit uint32_t latest_record = 0;     // So does this, which makes it the parent's.
constinit uint64_t first_generation = 0;  // Of this recording.
constinit struct {
  long pid, parent_pid;
  uint64_t space;
} own_numbers{};
constinit std::atomic<bool> started{false};
constinit std::array<char, 256> program_path{};
constinit const char* allocator_path = "";
// Blocks that our own libraries allocated at start-up, so that their frees are left out too.
constinit std::array<std::atomic<void*>, 64> guest_blocks{};

[[gnu::noinline]] void open_once() {
  if (!advise_memory(&process, sizeof process, MADV_WIPEONFORK)) return;
  header = host_recording();
  if (header == nullptr) return;
  note_limits();
  size_of_block = host_size_function();
  has_size_classes.set(host_has_size_classes());
  executable_path(program_path.data(), program_path.size());
  allocator_path = host_allocator();
  if (*allocator_path == '\0') allocator_path = program_path.data();
  note_startup_modules();
}

// A child in a new namespace has a parent with no number there.
void find_own_numbers() {
  const long pid = system_call(SYS_getpid), parent_pid = system_call(SYS_getppid);
  static constinit struct stat file {};  // It is too large for a coroutine's stack.
  if (parent_pid != own_numbers.pid || latest_record == 0)
    own_numbers.space =
        system_call(SYS_newfstatat, AT_FDCWD, "/proc/self/ns/pid", &file, 0) == 0 ? file.st_ino : 0;
  own_numbers.pid = pid, own_numbers.parent_pid = parent_pid;
}

void add_process_record() {
  if (!would_survive(calls_of_recorder())) return void(++header->sandboxed);
  const uint32_t id = header->last_process.fetch_add(1, std::memory_order_relaxed) + 1;
  find_own_numbers();
  process.mode = header->mode;
  process.checks_leaks = header->checks_leaks != 0;
  process.seed = scramble(header->seed + id);
  process.writer.start(header, id);
  process.record =
      process.writer.append<recording::Process>(0, ChunkWriter::Priority::kEssential, [](auto& record) {
        record.forked_from = latest_record;
        record.inherited_bytes = rough_live_bytes.get();
        record.pid = own_numbers.pid;
        record.parent_pid = own_numbers.parent_pid;
        record.pid_namespace = own_numbers.space;
        record.attached = header->attached;
        record.forked = generation > first_generation;
        record.sees_every_block = generation == 0 && size_of_block != size_is_unknown;
        record.huge_pages_disabled = system_call(SYS_prctl, PR_GET_THP_DISABLE) > 0;
        record.own_address = reinterpret_cast<uintptr_t>(&record);
        record.table_address = reinterpret_cast<uintptr_t>(&process.live.shards());
        record.program = program_path;
        std::memcpy(record.allocator.data(), allocator_path,
                    strnlen(allocator_path, record.allocator.size() - 1));
      });
  latest_record = id;
  if (process.record == nullptr) header->lost_processes.fetch_add(1, std::memory_order_relaxed);
}

// Two live threads never share a TLS address, so a slot with ours belonged to one that has ended.
// Reusing it bounds the records of a program that starts threads all day, with no exit handler.
void take_slot() {
  uint32_t index = 0;
  while (index < process.thread_slot_count && process.thread_slots[index].owner != &this_thread) ++index;
  if (index == process.thread_slot_count) {
    auto* counters =
        process.thread_slots.reserve(index + 1)
            ? process.writer.append<recording::Counters>(0, ChunkWriter::Priority::kEssential, [](auto&) {})
            : nullptr;
    if (counters == nullptr) {
      header->lost_threads.fetch_add(1, std::memory_order_relaxed);
      return;
    }
    process.thread_slots[process.thread_slot_count++] = {&this_thread, counters, nullptr, nullptr};
  }
  this_thread.slot = index;
  this_thread.counters = process.thread_slots[index].counters;
  this_thread.stack = process.thread_slots[index].stack;
  this_thread.memo = process.thread_slots[index].memo;
}

void attach_thread() {
  const KeepErrno keep_errno;
  const Busy busy;
  attach_process();
  const Locked locked(process.attach_lock);
  this_thread.attached_epoch = generation;
  this_thread.counters = nullptr;
  this_thread.stack = nullptr;
  this_thread.memo = nullptr;
  this_thread.walks = 0;
  if (process.record != nullptr) take_slot();
  if (this_thread.counters == nullptr) return;
  this_thread.number = process.thread_count++;
  process.record->threads.set(process.thread_count);
  this_thread.sampler.random = scramble(process.seed + process.thread_count);
  start_sampling_thread();
}

[[gnu::noinline]] bool is_caused_by_guest(const Registers& caller) {
  const Busy busy;
  const Stack* stack = walk_stack(caller);
  for (size_t level = 0; stack != nullptr && level < stack->depth; ++level) {
    if (stack->module(level) < kModuleLimit && module_at(stack->module(level)).is_guest) return true;
  }
  return false;
}

bool exchange_guest_block(void* from, void* to) {
  return std::any_of(guest_blocks.begin(), guest_blocks.end(), [&](std::atomic<void*>& slot) {
    void* expected = from;
    return slot.load(std::memory_order_relaxed) == from && slot.compare_exchange_strong(expected, to);
  });
}

}  // namespace

void note_limits() { least_doubtful_size.set(read_limits() ? 0 : kLargestSmallSize + 1); }

void stop_using_size_classes() {
  has_size_classes.set(false);
  for (auto& given : given_for_size) given.set(0);
  block_sizes.give_up();
}

bool attach_process() {
  const Locked locked(process.attach_lock);
  if (process.epoch.load(std::memory_order_relaxed) == 0) {
    const KeepErrno keep_errno;
    forget_footprint();
    if (generation == first_generation) open_once();
    if (header != nullptr) add_process_record();
    process.epoch.store(++generation, std::memory_order_relaxed);
  }
  return process.record != nullptr;
}

bool prepare_thread() {
  if (this_thread.paused || this_thread.busy) return false;
  if (this_thread.attached_epoch != process.epoch.load(std::memory_order_relaxed)) attach_thread();
  if (this_thread.counters == nullptr) return false;
  if (started.load(std::memory_order_relaxed) || !has_guests) this_thread.epoch = this_thread.attached_epoch;
  return true;
}

bool make_room_for_walks() {
  this_thread.stack = static_cast<Stack*>(grow_private(nullptr, 0, sizeof(Stack)));
  const Locked locked(process.attach_lock);
  process.thread_slots[this_thread.slot].stack = this_thread.stack;
  return this_thread.stack != nullptr;
}

void finish_startup() {
  started = true;
  prepare_thread();
}

void visit_recorders_memory(VisitMemory visit) {
  const Busy busy;
  process.writer.visit_memory(visit);
  process.sites.visit_memory(visit);
  process.live.visit_memory(visit);
  if (header != nullptr) visit(header, sizeof *header);
  const Locked locked(process.attach_lock);
  for (uint32_t index = 0; index < process.thread_slot_count; ++index) {
    const ThreadSlot& slot = process.thread_slots[index];
    if (slot.stack != nullptr) visit(slot.stack, sizeof(Stack));
    if (slot.memo != nullptr) visit(slot.memo, sizeof(StackMemo));
  }
  process.thread_slots.visit_memory(visit);
}

void leave_recording() {
  visit_recorders_memory(unmap_memory);
  header = nullptr;
  interpreter = nullptr;
  forget_readable({0, UINTPTR_MAX});
  forget_all_rules();
  // Dropping the pages zeroes them, but the kernel refuses that for locked ones.
  for (const auto& [start, size] :
       {std::pair<void*, size_t>(&process, sizeof process), {&block_sizes, sizeof block_sizes}}) {
    if (!advise_memory(start, size, MADV_DONTNEED)) std::memset(start, 0, size);
  }
  first_generation = generation;
  latest_record = 0;
  rough_live_bytes.set(0);
}

void* observe_allocation_slowly(recording::AllocatingFunction function, void* block, size_t size, Fit fit,
                                void* returns_to) {
  if (!prepare_thread()) return block;
  // Until libunwind is loaded, some processors cannot see beyond the first frame, which must not be ours.
  const Registers caller = processor::kHasFastUnwinder
                               ? caller_registers()
                               : Registers{reinterpret_cast<uintptr_t>(returns_to), 0, 0};
  if (!is_attached() && is_caused_by_guest(caller)) {
    exchange_guest_block(nullptr, block);
    return block;
  }
  count_allocation(function, size);
  if (process.mode != recording::Mode::kCount) {
    if (size > kLargestSmallSize) note_large_block(function, block, size);
    const int64_t given =
        size_of_block != nullptr ? ask_size_of_new(block, fit) : bytes_given_by_glibc(block);
    add_unsettled(given);
    this_thread.sampler.hits(size);
    record_sample(caller, block, size, given, kMayBeWritten);
  }
  return block;
}

// `free` is null when realloc has already taken the block, and only then is `given` known.
void observe_release_slowly(recording::FreeingFunction function, void* block, int64_t given,
                            void (*free)(void*)) {
  if (prepare_thread() && (is_attached() || !exchange_guest_block(block, nullptr))) {
    this_thread.counters->frees[function].add(1);
    if (process.mode != recording::Mode::kCount) {
      if (free != nullptr) given = bytes_given(block);
      add_unsettled(-given);
      if (free != nullptr) return release_sampled(block, given, free);
    }
  }
  if (free != nullptr) free(block);
}

}  // namespace allocswap::capture
