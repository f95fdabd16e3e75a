#include "launcher/memory/tree_sampler.h"

#include <sys/prctl.h>

#include <algorithm>

#include "launcher/memory/regions.h"
#include "processor/processor.h"
#include "support/clock.h"
#include "support/quantity.h"

namespace allocswap {

TreeSampler::TreeSampler(bool reads_huge_pages)
    : reads_huge_pages_(reads_huge_pages),
      inherits_no_huge_pages_(prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) > 0) {}

TreeSampler::Sample TreeSampler::take(double interval) {
  const double started = now();
  const double used = cpu_time();
  std::vector<ProcessStatus> processes = tree.descendants(ProcessTree::kRecent);
  const MemoryUse memory = measure(processes);
  // Those that find a new height go free: they are few, and a pause after one could hide the peak.
  const double cost = memory.resident > 1.25 * use_.peak_resident_bytes ? 0 : cpu_time() - used;
  add_memory(memory);
  // One slow sample must not leave a short run unseen.
  next_due = started + std::max(interval, 50 * std::min(cost, std::exchange(last_cost_, cost)));
  return {std::move(processes), memory.resident};
}

// Walking page tables holds up the program's own mmap and brk. A lone process needs it only for the share on
// huge pages. So do several while they stay the same ones, and have had too few faults to copy much that they
// share. So it waits until they have tripled, or the cost is 0.2%.
MemoryUse TreeSampler::measure(const std::vector<ProcessStatus>& processes) {
  constexpr double kMostUnseenCopies = 0.05;
  if (!reads_huge_pages_) return {resident_bytes(processes)};
  const bool is_lone = processes.size() == 1;
  std::vector<pid_t> pids;
  double anonymous = 0, faults = 0, resident = 0;
  for (const ProcessStatus& process : processes) {
    const std::string status = read_status(process.pid);
    const MemoryUse own = memory_in_status(status);
    pids.push_back(process.pid);
    anonymous += own.anonymous;
    faults += process.minor_faults;
    resident = is_lone ? own.resident : anonymous + beyond_anonymous_;
    if (own.anonymous < largest_process_) continue;
    largest_process_ = own.anonymous;
    use_.turns_huge_pages_off = contains(status, "\nTHP_enabled:\t0") && !inherits_no_huge_pages_;
  }
  const double most_copied = (faults - walked_faults_) * static_cast<double>(processor::page_size());
  // What one of them has freed, another may still share.
  const double most_unseen = most_copied + std::max(walked_anonymous_ - anonymous, 0.0);
  const bool is_known = is_lone || (pids == walked_pids_ && most_unseen < kMostUnseenCopies * resident);
  if (is_known && now() < next_walk_ && resident < 3 * largest_.resident) return {.resident = resident};
  const double used = cpu_time();
  // Less than this is not worth explaining.
  const bool splits = splits_memory && anonymous > std::max(32.0 * kMiB, 2 * split_at_bytes_);
  if (splits) split_at_bytes_ = anonymous;
  MemoryUse walked = splits ? split_private_memory(processes) : MemoryUse{};
  walked.resident = resident;
  if (!splits || !is_lone) walked = measure_memory(processes);
  walked_pids_ = pids;
  walked_faults_ = faults;
  walked_anonymous_ = anonymous;
  beyond_anonymous_ = walked.resident - anonymous;
  next_walk_ = now() + 500 * (cpu_time() - used);
  return walked;
}

MemoryUse TreeSampler::split_private_memory(const std::vector<ProcessStatus>& processes) {
  MemoryUse seen;
  double bytes = 0, in_glibc_heaps = 0;
  const ResidentMemory memory(processes);
  for (size_t index = 0; index < processes.size(); ++index) {
    const Regions regions = memory.regions_of(index, {});
    seen.anonymous += regions.anonymous;
    seen.huge += regions.huge;
    if (!memory.is_recorded(index)) continue;
    in_glibc_heaps += regions.in_heaps();
    bytes += regions.in_heaps() + regions.bytes[Regions::kOtherAnonymous] + regions.bytes[Regions::kStacks] +
             regions.bytes[Regions::kStatic] + regions.bytes[Regions::kProfiler] - regions.recording;
  }
  if (bytes > use_.private_bytes) {
    use_.private_bytes = bytes;
    use_.glibc_heap_bytes = in_glibc_heaps;
  }
  return seen;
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
