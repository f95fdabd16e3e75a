// Adds a sampled block to its site's figures, and takes it out again.
#include <cstring>
#include <ctime>

#include "profiler/capture/heap.h"
#include "profiler/capture/observer.h"

namespace allocswap::capture {
namespace {

using recording::Mode;
using recording::Site;

constexpr uint32_t kStripes = 8;
// Where every call is recorded, reading the clock for each would cost as much as the unwinding.
constexpr uint64_t kTimedEvery = 31;

// 0 if the clock cannot be read.
uint64_t nanoseconds() {
  timespec time{};
  if (!can_read_clock) return 0;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * uint64_t{1'000'000'000} + time.tv_nsec;
}

// A sample of weight w stands for w times `amount`, and adds w (w - 1) amount^2 to the variance.
[[gnu::always_inline]] inline void add(recording::Sum& sum, double weight, double amount, double sign = 1) {
  sum.value.add(sign * weight * amount);
  if (weight != 1) sum.variance.add(sign * weight * (weight - 1) * amount * amount);
}

// Before a site's live bytes change, saves what they were at the latest peak.
[[gnu::always_inline]] inline void save_peak(Site& site) {
  const uint64_t epoch = process.record->peak_epoch.load(std::memory_order_relaxed);
  if (site.peak_epoch.get() == epoch) return;
  site.peak.value.set(site.live.value.get());
  site.peak.variance.set(site.live.variance.get());
  site.peak_epoch.set(epoch);
}

double in_seconds(uint64_t nanoseconds) {
  return static_cast<double>(static_cast<int64_t>(nanoseconds)) * 1e-9;
}

bool is_small_growth(size_t size, size_t old_size) {
  return old_size >= 1024 && size > old_size - old_size / 4 && size < old_size + old_size / 8;
}

void retire(const LiveBlock& block, int64_t given) {
  Site& site = *block.site;
  const double weight = block.weight;
  const bool temporary = this_thread.last_sample == ~block.address &&
                         this_thread.sampler.countdown == this_thread.countdown_after_sample;
  const bool is_timed = block.born != 0 && can_read_clock;
  const double log_lifetime = is_timed ? natural_log(static_cast<double>(nanoseconds() - block.born + 1)) : 0;
  {
    const Locked locked(process.sites.lock_of(&site));
    save_peak(site);
    add(site.live, weight, static_cast<double>(static_cast<int64_t>(block.size)), -1);
    site.live_blocks.add(-weight);
    if (temporary) add(site.temporary, weight, 1);
    if (block.thread != this_thread.number) site.foreign_frees.add(weight);
    if (block.born != 0) {
      site.timed_live_blocks.add(-weight);
      site.births.add(-weight * in_seconds(block.born));
    }
    if (is_timed) {
      site.timed_blocks.add(weight);
      site.log_lifetime.add(weight * log_lifetime);
    }
  }
  if (process.mode == Mode::kExact) return add_exact_bytes(-static_cast<int64_t>(block.size));
  const Locked locked(process.heap_lock);
  settle_heap(&block, given, -1);
}

// Where every block is in the table, the filter could spare no lookup, so it is not kept up.
std::optional<LiveBlock> remove_sample(void* block) {
  return process.live.remove(reinterpret_cast<uintptr_t>(block), process.mode == Mode::kSample);
}

void note_lost_sample() { header->lost_samples.fetch_add(1, std::memory_order_relaxed); }

// A thread gets a memo once it has shown that it is busy enough to repay the pages.
[[gnu::noinline]] Site* walk_to_site(const Registers& caller) {
  constexpr uint32_t kWalksBeforeMemo = 2000;
  const Stack* stack = walk_stack(caller);
  if (stack == nullptr) return nullptr;
  const uint32_t stripe = process.mode == Mode::kExact ? this_thread.number % kStripes : 0;
  Site* site = process.sites.find_or_add(*stack, stripe, process.writer);
  if (this_thread.memo != nullptr) {
    this_thread.memo->remember(caller, stack->evidence, site);
  } else if (++this_thread.walks == kWalksBeforeMemo) {
    this_thread.memo = static_cast<StackMemo*>(grow_private(nullptr, 0, sizeof(StackMemo)));
    const Locked locked(process.attach_lock);
    process.thread_slots[this_thread.slot].memo = this_thread.memo;
  }
  return site;
}

[[gnu::noinline]] void add_to_site(LiveBlock& block, size_t old_size) {
  Site& site = *block.site;
  const double weight = block.weight;
  const auto bytes = static_cast<double>(static_cast<int64_t>(block.size));
  if (process.mode == Mode::kExact && site.samples.get() % kTimedEvery == 0) block.born = nanoseconds();
  const Locked locked(process.sites.lock_of(&site));
  save_peak(site);
  add(site.allocations, weight, 1);
  add(site.bytes, weight, bytes);
  add(site.live, weight, bytes);
  if (process.mode == Mode::kExact) site.most_live.set(std::max(site.most_live.get(), site.live.value.get()));
  site.live_blocks.add(weight);
  if (is_small_growth(block.size, old_size)) site.small_growths.add(weight);
  site.samples.add(1);
  if (block.born == 0) return;
  site.timed_live_blocks.add(weight);
  site.births.add(weight * in_seconds(block.born));
  process.record->last_seen.set(in_seconds(block.born));
}

// Call it under the heap lock.
void draw_next_sample(double live_bytes) {
  if (header->sample_interval != 0)
    return this_thread.sampler.draw_by_bytes(static_cast<double>(header->sample_interval), 1);
  const auto of_tree = [](const std::atomic<uint64_t>& sum) {
    return static_cast<double>(static_cast<int64_t>(sum.load(std::memory_order_relaxed)));
  };
  this_thread.sampler.draw(process.pace.gap(of_tree(header->tree_calls), live_bytes,
                                            of_tree(header->sampling_nanoseconds), header->attached != 0),
                           process.pace.mean_size());
}

// A block that found no site still counts in the heap, through its given bytes.
[[gnu::noinline]] void settle_sample(const LiveBlock& block, int64_t given) {
  header->tree_calls.fetch_add(static_cast<int64_t>(block.weight), std::memory_order_relaxed);
  {
    const Locked locked(process.heap_lock);
    // The drawing is much of a sample's cost, so the one before stands in for this one.
    process.pace.add(block.weight, static_cast<double>(static_cast<int64_t>(block.size)), block.born,
                     this_thread.last_samples_cost);
    draw_next_sample(settle_heap(block.site != nullptr ? &block : nullptr, given, 1));
  }
  constexpr uint64_t kLongestSample = 30'000;  // A longer time was a wait for the processor.
  // The clock sees about half of the cost: the rest is in the free, in cold caches, and in saving the sample.
  const uint64_t cost = 2 * std::min(nanoseconds() - block.born, kLongestSample);
  header->sampling_nanoseconds.fetch_add(cost, std::memory_order_relaxed);
  this_thread.last_samples_cost = static_cast<double>(static_cast<int64_t>(cost));
}

// Under --leaks. What an earlier block left there would pass for pointers. A large one tends to be new
// memory, and is left untouched.
[[gnu::noinline]] void wipe_new_part(void* block, size_t given, size_t old_size) {
  constexpr size_t kLargestWiped = 128 << 10;
  const size_t usable = size_of_block == nullptr ? given - sizeof(size_t) : given;
  if (old_size == kMayBeWritten || old_size >= usable || usable > kLargestWiped) return;
  // glibc gives a mapped block one word less.
  if (size_of_block != nullptr || (glibc_header_of(block) & 2) == 0)
    std::memset(static_cast<char*>(block) + old_size, 0, usable - old_size);
}

[[gnu::noinline]] void settle_alone() {
  if (process.mode == Mode::kExact || !settle_given_bytes()) return;
  const Locked locked(process.heap_lock);
  settle_heap();
}

}  // namespace

void start_sampling_thread() {
  if (process.mode != Mode::kSample) {
    this_thread.most_unsettled = INT64_MAX / 2;
    return this_thread.sampler.record_every_call();
  }
  const Locked locked(process.heap_lock);
  draw_next_sample(settle_heap());
}

[[gnu::noinline]] void* take_sample(void* block, size_t size, int64_t given, size_t old_size) {
  record_sample(caller_registers(), block, size, given, old_size);
  return block;
}

void record_sample(const Registers& caller, void* block, size_t size, int64_t given, size_t old_size) {
  const bool is_hit = this_thread.sampler.countdown < 0;
  if (this_thread.busy) return is_hit ? note_lost_sample() : void();
  const Busy busy;
  if (!is_hit) return settle_alone();
  const bool is_exact = process.mode == Mode::kExact;
  const auto weight = static_cast<float>(this_thread.sampler.weight(size));
  LiveBlock live{reinterpret_cast<uintptr_t>(block), nullptr, size, this_thread.number,
                 is_exact ? 0 : nanoseconds(),       weight,  0};
  if (this_thread.memo != nullptr) live.site = this_thread.memo->find(caller, this_thread.readable_stack);
  if (live.site == nullptr) live.site = walk_to_site(caller);
  if (live.site != nullptr) add_to_site(live, old_size);
  const bool is_kept = live.site != nullptr && process.live.insert(live);
  if (is_exact) {
    this_thread.sampler.record_every_call();
    if (process.checks_leaks) wipe_new_part(block, given, old_size);
    if (live.site != nullptr) add_exact_bytes(static_cast<int64_t>(size));
  } else {
    settle_sample(live, given);
  }
  this_thread.last_sample = ~live.address;
  this_thread.countdown_after_sample = this_thread.sampler.countdown;
  if (is_kept) return;
  note_lost_sample();
  if (live.site != nullptr) retire(live, given);
}

void release_sampled(void* block, int64_t given, void (*free)(void*)) {
  if (!this_thread.busy) {
    const Busy busy;
    if (const auto sample = process.live.may_hold(block) ? remove_sample(block) : std::nullopt) {
      retire(*sample, given);
    } else {
      settle_alone();
    }
  }
  free(block);
}

std::optional<LiveBlock> withdraw_sample(void* block) {
  if (this_thread.busy) return std::nullopt;
  const Busy busy;
  return remove_sample(block);
}

void restore_sample(const LiveBlock& block, int64_t given) {
  const Busy busy;
  if (!process.live.insert(block)) retire(block, given);
}

void rename_sample(void* block, int64_t given, const char* name) {
  if (!process.live.may_hold(block) || !prepare_thread()) return;
  const Busy busy;
  if (this_thread.stack == nullptr && !make_room_for_walks()) return;
  std::optional<LiveBlock> sample = remove_sample(block);
  if (!sample) return;
  retire(*sample, given);
  MixedStack::call_it(name, *this_thread.stack);
  if ((sample->site = process.sites.find_or_add(*this_thread.stack, 0, process.writer)) == nullptr) return;
  add_to_site(*sample, 0);
  if (process.mode == Mode::kExact) {
    add_exact_bytes(static_cast<int64_t>(sample->size));
  } else {
    const Locked locked(process.heap_lock);
    settle_heap(&*sample, given, 1);
  }
  if (!process.live.insert(*sample)) retire(*sample, given);
}

void end_sample(const LiveBlock& block, int64_t given) {
  const Busy busy;
  retire(block, given);
}

}  // namespace allocswap::capture
