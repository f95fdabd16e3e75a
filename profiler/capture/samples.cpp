// Adds a sampled block to its site's figures, and takes it out again.
#include <ctime>

#include "profiler/capture/observer.h"

namespace allocswap::capture {
namespace {

using recording::Mode;
using recording::Site;

constexpr uint32_t kStripes = 8;
// Where every call is recorded, reading the clock for each would cost as much as the unwinding.
constexpr uint64_t kTimedEvery = 31;

uint64_t nanoseconds() {
  timespec time{};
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

int64_t weighted_bytes(const LiveBlock& block) {
  return static_cast<int64_t>(double{block.weight} * static_cast<double>(static_cast<int64_t>(block.size)));
}

// Two threads can race here. Then the peak is one of their two values, each a moment apart.
void raise_live_bytes(int64_t bytes) {
  recording::Process& record = *process.record;
  const int64_t live = add_shared(record.live_bytes, bytes);
  if (live <= record.peak_bytes.load(std::memory_order_relaxed)) return;
  record.peak_bytes.store(live, std::memory_order_relaxed);
  add_shared(record.peak_epoch, uint64_t{1});
}

bool is_small_growth(size_t size, size_t old_size) {
  return old_size >= 1024 && size > old_size - old_size / 4 && size < old_size + old_size / 8;
}

void retire(const LiveBlock& block) {
  Site& site = *block.site;
  const double weight = block.weight;
  const bool temporary = reinterpret_cast<uintptr_t>(this_thread.last_sample) == block.address &&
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
    if (is_timed) {
      site.timed_blocks.add(weight);
      site.log_lifetime.add(weight * log_lifetime);
    }
  }
  add_shared(process.record->live_bytes, -weighted_bytes(block));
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

// Returns how many samples the site had before.
uint64_t add_to_site(Site& site, double weight, size_t size, size_t old_size) {
  const auto bytes = static_cast<double>(static_cast<int64_t>(size));
  const Locked locked(process.sites.lock_of(&site));
  save_peak(site);
  add(site.allocations, weight, 1);
  add(site.bytes, weight, bytes);
  add(site.live, weight, bytes);
  site.live_blocks.add(weight);
  if (is_small_growth(size, old_size)) site.small_growths.add(weight);
  site.samples.add(1);
  return site.samples.get() - 1;
}

}  // namespace

void draw_next_sample() {
  if (process.mode != Mode::kSample) return this_thread.sampler.record_every_call();
  const auto calls = static_cast<double>(process.calls.load(std::memory_order_relaxed));
  const auto bytes = static_cast<double>(process.bytes.load(std::memory_order_relaxed));
  // Among thousands of short processes, each is a small part of the whole and needs few samples.
  const auto tree_calls = static_cast<double>(header->tree_calls.load(std::memory_order_relaxed));
  this_thread.sampler.draw(std::max(calls, tree_calls / 4), calls > 0 ? bytes / calls : 64);
}

[[gnu::noinline]] void* take_sample(void* block, size_t size, size_t old_size) {
  record_sample(caller_registers(), block, size, old_size);
  return block;
}

void record_sample(const Registers& caller, void* block, size_t size, size_t old_size) {
  if (this_thread.busy) return note_lost_sample();
  const Busy busy;
  const auto weight = static_cast<float>(this_thread.sampler.weight(size));
  LiveBlock live{reinterpret_cast<uintptr_t>(block), nullptr, size, this_thread.number, 0, weight, 0};
  if (process.mode == Mode::kSample) {
    add_shared(process.calls, static_cast<uint64_t>(weight));
    add_shared(process.bytes, static_cast<uint64_t>(weighted_bytes(live)));
    header->tree_calls.fetch_add(static_cast<uint64_t>(weight), std::memory_order_relaxed);
  }
  draw_next_sample();
  this_thread.last_sample = block;
  this_thread.countdown_after_sample = this_thread.sampler.countdown;

  if (this_thread.memo != nullptr) live.site = this_thread.memo->find(caller, this_thread.readable_stack);
  if (live.site == nullptr) live.site = walk_to_site(caller);
  if (live.site == nullptr) return note_lost_sample();
  const uint64_t earlier = add_to_site(*live.site, weight, size, old_size);
  raise_live_bytes(weighted_bytes(live));
  if (can_read_clock && (process.mode == Mode::kSample || earlier % kTimedEvery == 0))
    live.born = nanoseconds();
  if (process.live.insert(live)) return;
  note_lost_sample();
  retire(live);
}

void release_sampled(void* block, void (*free)(void*)) {
  if (!this_thread.busy) {
    const Busy busy;
    if (const auto sample = remove_sample(block)) retire(*sample);
  }
  free(block);
}

std::optional<LiveBlock> withdraw_sample(void* block) {
  if (this_thread.busy) return std::nullopt;
  const Busy busy;
  return remove_sample(block);
}

void restore_sample(const LiveBlock& block) {
  const Busy busy;
  if (!process.live.insert(block)) retire(block);
}

void end_sample(const LiveBlock& block) {
  const Busy busy;
  retire(block);
}

}  // namespace allocswap::capture
