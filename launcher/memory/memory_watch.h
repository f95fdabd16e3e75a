// Follows a profiled tree's memory over time, within a budget of the processor.
#pragma once

#include "launcher/memory/memory_split.h"
#include "launcher/memory/tree_sampler.h"
#include "support/clock.h"

namespace allocswap {

class MemoryWatch {
 public:
  explicit MemoryWatch(Recording& recording) : recording_(recording) {}

  void look(const TreeSampler::Sample& sample, const Snapshot& snapshot);
  [[nodiscard]] bool saw_it_waiting() const { return was_waiting_; }

 private:
  void earn_credit(pid_t pid);
  bool find_parts(MemorySample& moment, const TreeSampler::Sample& sample);

  Recording& recording_;
  std::map<pid_t, ProcessStatus> earlier_;
  double started_ = now(), last_look_ = started_;
  pid_t last_pid_ = 0;
  double used_at_last_look_ = 0;
  bool was_waiting_ = false, doubts_unseen_ = false;
  double heap_before_us_ = 0;
  double credit_ = 0.004, costliest_ = 0.001;  // Seconds of the processor.
  // The last time that the kernel was asked.
  MemorySplit split_;
  MemorySample at_split_;
  double resident_at_split_ = 0, split_stale_at_ = 0;
};

}  // namespace allocswap
