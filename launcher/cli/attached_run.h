// Records a process that was running already, for profile --pid and top.
#pragma once

#include <csignal>

#include "launcher/attach/attachment.h"
#include "launcher/census/census_taker.h"
#include "launcher/cli/recorded_run.h"
#include "launcher/live/allocator_in_use.h"
#include "launcher/memory/memory_watch.h"
#include "launcher/run/archivist.h"

namespace allocswap {

class AttachedRun {
 public:
  // Fails, with the cause and the cure, if the process cannot be attached. Its descendants may be left out.
  AttachedRun(pid_t pid, const RecordingPlan& plan);

  // Samples the tree's memory. False once the process has ended.
  bool look();
  // Looks until the time is up, the process ends, or one of these blocked signals comes.
  void watch(double seconds, const sigset_t& endings);
  [[nodiscard]] const Recording& recording() const { return recording_; }
  [[nodiscard]] size_t processes() const;
  // Detaches.
  RecordedRun finish();

 private:
  void translate_pids(const std::vector<ProcessStatus>& processes, size_t images);

  pid_t pid_;
  RecordingPlan plan_;
  AllocatorInUse allocator_;
  Recording recording_;
  std::unique_ptr<MetricsServer> server_;
  std::optional<Attachment> attachment_;
  TreeSampler sampler_{true};
  MemoryWatch watch_{recording_};
  Archivist archivist_{recording_};
  census::CensusTaker census_{recording_, plan_.debug_folders};
  double started_ = now();
  size_t translated_images_ = 0;
};

// Until the time is up, or we are told to end.
RecordedRun record_attached(pid_t pid, const RecordingPlan& plan, double seconds);

}  // namespace allocswap
