#pragma once

#include <sys/resource.h>

#include <algorithm>

#include "launcher/process/process_tree.h"
#include "profiler/analysis/summary.h"
#include "support/quantity.h"

namespace allocswap {

// Adds up what a process tree used, from samples while it lives and from wait4 as it ends.
class ResourceMeter {
 public:
  void add_sample(const MemoryUse& memory) {
    use_.peak_resident_bytes = std::max(use_.peak_resident_bytes, memory.resident);
    if (memory.anonymous >= largest_.anonymous) largest_ = memory;
  }

  void add_ended(const rusage& usage) {
    const auto seconds = [](timeval time) {
      return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
    };
    use_.user_seconds += seconds(usage.ru_utime);
    use_.system_seconds += seconds(usage.ru_stime);
    use_.minor_faults += static_cast<double>(usage.ru_minflt);
    use_.major_faults += static_cast<double>(usage.ru_majflt);
    kernels_peak_ = std::max(kernels_peak_, static_cast<double>(usage.ru_maxrss * kKiB));
  }

  // The kernel's peak for a command starts at `inherited_bytes`, its size between fork and exec. Up to
  // there, the samples know better.
  [[nodiscard]] ResourceUse result(double seconds, double inherited_bytes = 0) const {
    ResourceUse use = use_;
    if (kernels_peak_ > 1.05 * inherited_bytes || use.peak_resident_bytes == 0)
      use.peak_resident_bytes = std::max(use.peak_resident_bytes, kernels_peak_);
    use.seconds = seconds;
    // A sample from before the heap was built says nothing about it.
    if (seconds >= 0.02 && largest_.anonymous > 0 && largest_.resident >= use.peak_resident_bytes / 4) {
      use.huge_page_share = largest_.huge / largest_.anonymous;
    }
    return use;
  }

 private:
  ResourceUse use_;
  MemoryUse largest_;
  double kernels_peak_ = 0;
};

}  // namespace allocswap
