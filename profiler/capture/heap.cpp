#include "profiler/capture/heap.h"

#include "profiler/capture/state.h"
#include "profiler/recording/heap_estimate.h"

namespace allocswap::capture {
namespace {

void add_to_part(recording::HeapSums::Part& part, double blocks, double asked, double given) {
  part.asked.add(blocks * asked);
  part.given.add(blocks * given);
  if (given > 0) part.asked_squared_by_given.add(blocks * asked * asked / given);
}

// What remains follows the last few dozen samples.
void fade(recording::HeapSums::Part& part) {
  constexpr double kFade = 0.97;
  for (auto* sum : {&part.asked, &part.given, &part.asked_squared_by_given}) sum->set(kFade * sum->get());
}

int64_t peak_bytes() { return process.record->peak_bytes.load(std::memory_order_relaxed); }

// Two threads can race here. Then the peak is one of their two values, each a moment apart.
bool raise_peak(int64_t live) {
  if (live <= peak_bytes()) return false;
  process.record->peak_bytes.store(live, std::memory_order_relaxed);
  add_shared(process.record->peak_epoch, uint64_t{1});
  return true;
}

// True if this moment is the new peak.
bool follow_peak(recording::HeapEstimate live) {
  recording::Process& record = *process.record;
  // There the given bytes are less the frees of blocks that we never saw.
  if (record.attached != 0 || record.sees_every_block == 0)
    return raise_peak(static_cast<int64_t>(live.bytes));
  const bool is_new =
      process.peak_choice.add(live, static_cast<double>(record.heap.given.load(std::memory_order_relaxed)));
  record.peak_bytes.store(static_cast<int64_t>(process.peak_choice.bytes()), std::memory_order_relaxed);
  if (is_new) add_shared(record.peak_epoch, uint64_t{1});
  return is_new;
}

// It is written seldom, so that threads can share its cache line.
void note_rough_total(int64_t own_bytes) {
  constexpr int64_t kLeastChange = 65'536;
  const int64_t bytes = process.record->inherited_bytes + own_bytes;
  if (__builtin_labs(bytes - rough_live_bytes.get()) >= kLeastChange) rough_live_bytes.set(bytes);
}

int64_t count_threads() {
  return std::max<uint32_t>(process.thread_slot_count.load(std::memory_order_relaxed), 1);
}

// All threads together may be a share of the peak ahead. Of a small heap they may be more, and a busy thread
// earns more still, or they would fight over one cache line at each call.
int64_t bytes_that_may_wait() {
  constexpr int64_t kSharesOfPeak = 128, kLeastForAll = 4096, kLeastForEach = 256, kForEachSettling = 4;
  const int64_t for_all = std::max(peak_bytes() / kSharesOfPeak, kLeastForAll);
  return std::max(for_all / count_threads(),
                  std::clamp(kForEachSettling * this_thread.settlings, kLeastForEach, kLeastForAll));
}

}  // namespace

bool settle_given_bytes() {
  if (this_thread.attached_epoch != process.epoch.load(std::memory_order_relaxed) ||
      this_thread.counters == nullptr)
    return false;
  const int64_t given = add_shared(process.record->heap.given, this_thread.counters->unsettled.get());
  this_thread.counters->unsettled.set(0);
  ++this_thread.settlings;
  this_thread.most_unsettled = bytes_that_may_wait();
  note_rough_total(given);
  if (given <= process.most_given.get()) return false;
  process.most_given.set(given);
  return true;
}

double settle_heap(const LiveBlock* sample, int64_t given, double sign) {
  recording::Process& record = *process.record;
  recording::HeapSums& heap = record.heap;
  settle_given_bytes();
  if (sample != nullptr) {
    const auto asked = static_cast<double>(static_cast<int64_t>(sample->size));
    const auto its_given = static_cast<double>(given);
    const double others = double{sample->weight} - 1;
    add_to_part(heap.sampled, sign, asked, its_given);
    add_to_part(heap.others, sign * others, asked, its_given);
    if (sign > 0) {
      fade(heap.recent);
      add_to_part(heap.recent, others + 1, asked, its_given);
    }
    heap.others_variance.add(sign * (others + 1) * others * asked * asked);
    heap.others_given_squared.add(sign * others * others * its_given * its_given);
  }
  const auto [bytes, variance] = recording::estimate_heap(record, 0);
  if (follow_peak({bytes, variance})) {
    const auto unseen = static_cast<double>(
        this_thread.sampler.mean_gap > 0 ? count_threads() * this_thread.most_unsettled : 0);
    record.peak_variance.set(variance + unseen * unseen / 2);
  }
  return bytes;
}

void add_exact_bytes(int64_t bytes) {
  const int64_t live = add_shared(process.record->live_bytes, bytes);
  raise_peak(live);
  note_rough_total(live);
}

}  // namespace allocswap::capture
