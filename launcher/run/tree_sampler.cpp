#include "launcher/run/tree_sampler.h"

#include <algorithm>

#include "support/clock.h"
#include "support/quantity.h"

namespace allocswap {

TreeSampler::Sample TreeSampler::take(double interval) {
  const double started = now();
  const double used = cpu_time();
  std::vector<ProcessStatus> processes = tree.descendants();
  const MemoryUse memory = measure(processes);
  add_memory(memory);
  next_due = started + std::max(interval, 50 * (cpu_time() - used));
  return {std::move(processes), memory.resident};
}

// Walking page tables holds up the program's own mmap and brk. A lone process needs it only for the
// share on huge pages, so there it waits until the process has grown by half, or the cost is 0.2%.
MemoryUse TreeSampler::measure(const std::vector<ProcessStatus>& processes) {
  if (processes.size() == 1 &&
      (!reads_huge_pages_ || (now() < next_walk_ && processes[0].resident_bytes < 1.5 * largest_.resident)))
    return {.resident = processes[0].resident_bytes};
  const double used = cpu_time();
  const MemoryUse walked = measure_memory(processes);
  // Less than this is not worth explaining.
  if (reads_huge_pages_ && walked.anonymous > std::max(32.0 * kMiB, 2 * split_at_bytes_)) {
    split_at_bytes_ = walked.anonymous;
    const PrivateMemory split = measure_private_memory(processes, recording::kNamePrefix);
    if (split.bytes > use_.private_bytes) {
      use_.private_bytes = split.bytes;
      use_.glibc_heap_bytes = split.in_glibc_heaps;
    }
  }
  next_walk_ = now() + 500 * (cpu_time() - used);
  return walked;
}

void TreeSampler::add_memory(const MemoryUse& memory) {
  use_.peak_resident_bytes = std::max(use_.peak_resident_bytes, memory.resident);
  if (memory.anonymous > largest_.anonymous) largest_ = memory;
}

void TreeSampler::add_ended(const rusage& usage) {
  const auto seconds = [](timeval time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  };
  use_.user_seconds += seconds(usage.ru_utime);
  use_.system_seconds += seconds(usage.ru_stime);
  use_.minor_faults += static_cast<double>(usage.ru_minflt);
  use_.major_faults += static_cast<double>(usage.ru_majflt);
  kernels_peak_ = std::max(kernels_peak_, static_cast<double>(usage.ru_maxrss * kKiB));
}

ResourceUse TreeSampler::result(double seconds, double inherited_bytes) const {
  ResourceUse use = use_;
  if (kernels_peak_ > 1.05 * inherited_bytes || use.peak_resident_bytes == 0)
    use.peak_resident_bytes = std::max(use.peak_resident_bytes, kernels_peak_);
  use.seconds = seconds;
  // A sample from before the heap was built says nothing about it.
  if (seconds >= 0.02 && largest_.anonymous > 0 && largest_.resident >= use.peak_resident_bytes / 4)
    use.huge_page_share = largest_.huge / largest_.anonymous;
  return use;
}

}  // namespace allocswap
