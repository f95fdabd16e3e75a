// The bytes that a sampled process has live.
//
// A free does not say how many bytes were asked for, but the allocator knows how many it gave. So the total
// that was given is kept exactly, and samples only have to tell what share of it was asked for. That is far
// steadier than a sum of samples.
#pragma once

#include <algorithm>

#include "profiler/recording/layout.h"

namespace allocswap::recording {

struct HeapEstimate {
  double bytes, variance;
};

inline HeapEstimate estimate_heap(const Process& process, double unsettled) {
  constexpr double kLeastSpread = 0.1 * 0.1;  // A few samples can agree by chance.
  constexpr double kFewBlocks = 1024;         // In bytes. They may be all padding, whatever one sample says.
  const HeapSums& heap = process.heap;
  // Its total also has the frees of every block from before the recording.
  if (process.attached != 0)
    return {heap.sampled.asked.get() + heap.others.asked.get(), std::max(heap.others_variance.get(), 0.0)};
  const auto has_any = [](const HeapSums::Part& part) { return part.given.get() > 1; };
  const auto share_asked = [&](const HeapSums::Part& part) {
    return has_any(part) ? part.asked.get() / part.given.get() : 1;
  };
  const auto spread = [&](const HeapSums::Part& part) {
    return has_any(part)
               ? part.asked_squared_by_given.get() / part.given.get() - share_asked(part) * share_asked(part)
               : 0;
  };
  const double unsampled = std::max(
      static_cast<double>(heap.given.load(std::memory_order_relaxed)) + unsettled - heap.sampled.given.get(),
      0.0);
  const double bytes = unsampled * share_asked(has_any(heap.others) ? heap.others : heap.recent);
  if (process.sees_every_block == 0) {
    // A forked child also frees blocks that it never allocated. Then this can be the better lower bound.
    const double variance = std::max(heap.others_variance.get(), 0.0);
    return {
        heap.sampled.asked.get() + std::max(bytes, heap.others.asked.get() - 3 * __builtin_sqrt(variance)),
        4 * variance};
  }
  const double per_sample =
      has_any(heap.others)
          ? std::min(heap.others_given_squared.get() / heap.others.given.get() / heap.others.given.get(), 1.0)
          : 1;
  const double padding = std::min(unsampled, kFewBlocks) / 2;
  return {heap.sampled.asked.get() + bytes,
          per_sample *
              (unsampled * unsampled * std::max({spread(heap.others), spread(heap.recent), kLeastSpread}) +
               padding * padding)};
}

// Rounding can leave a sum slightly below 0, and a stray write can leave anything.
inline double sane(double value) { return value > 1e-3 && value < 1e300 ? value : 0; }

struct ProcessHeap {
  HeapEstimate live, peak;
};

inline ProcessHeap heap_of(const Process& process, Mode mode, double unsettled) {
  const auto& [count, live_sum, peak_sum, largest_peak] = process.summed;
  HeapEstimate live{static_cast<double>(process.live_bytes), 0};
  HeapEstimate peak{static_cast<double>(process.peak_bytes), process.peak_variance.get()};
  if (count.get() != 0) {
    live = {live_sum.value.get(), live_sum.variance.get()};
    peak = {peak_sum.value.get(), peak_sum.variance.get()};
  } else if (mode == Mode::kSample) {
    live = estimate_heap(process, unsettled);
    // Beyond what is unsettled, an estimate above the peak is one that the recorder took for noise.
    live.bytes = std::min(sane(live.bytes), peak.bytes + std::max(unsettled, 0.0));
    peak.bytes = std::max(peak.bytes, live.bytes);
  }
  return {{sane(live.bytes), sane(live.variance)}, {sane(peak.bytes), sane(peak.variance)}};
}

}  // namespace allocswap::recording
