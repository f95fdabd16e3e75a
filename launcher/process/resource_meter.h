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
    use_.peak_resident_bytes =
        std::max(use_.peak_resident_bytes, static_cast<double>(usage.ru_maxrss * kKiB));
  }

  [[nodiscard]] ResourceUse result(double seconds) const {
    ResourceUse use = use_;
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
};

}  // namespace allocswap
