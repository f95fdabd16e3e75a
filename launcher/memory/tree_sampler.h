// Adds up what our descendants use, from samples while they live and from wait4 as they end.
#pragma once

#include <sys/resource.h>

#include "launcher/memory/totals.h"
#include "launcher/system/process_tree.h"
#include "profiler/format/summary.h"

namespace allocswap {

class TreeSampler {
 public:
  struct Sample {
    std::vector<ProcessStatus> processes;
    double resident_bytes = 0;
  };

  explicit TreeSampler(bool reads_huge_pages);

  // The next is due after `interval`, or later if sampling would take over 2% of a processor.
  Sample take(double interval);
  void add_memory(const MemoryUse& memory);
  void add_ended(const rusage& usage);
  // The kernel's peak for a command starts at `inherited_bytes`, its size between fork and exec. Up to
  // there, the samples know better.
  [[nodiscard]] ResourceUse result(double seconds, double inherited_bytes = 0) const;

  ProcessTree tree = ProcessTree::from_now_on();
  double next_due = 0;
  bool splits_memory = true;  // For ResourceUse::private_bytes, along with the huge pages.

 private:
  MemoryUse measure(const std::vector<ProcessStatus>& processes);
  // Gives the anonymous and huge pages that it saw on the way.
  MemoryUse split_private_memory(const std::vector<ProcessStatus>& processes);

  bool reads_huge_pages_, inherits_no_huge_pages_;
  ResourceUse use_;
  MemoryUse largest_;
  double kernels_peak_ = 0;
  double last_cost_ = 0;
  double next_walk_ = 0;
  std::vector<pid_t> walked_pids_;
  double walked_faults_ = 0, walked_anonymous_ = 0, largest_process_ = 0;
  double beyond_anonymous_ = 0;  // What the last walk found, less the sum of their anonymous bytes.
  double split_at_bytes_ = 0;
};

}  // namespace allocswap
