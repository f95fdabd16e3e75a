// Records a process that was running already, for profile --pid and top.
#pragma once

#include "launcher/attach/attachment.h"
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
  [[nodiscard]] double next_look() const { return sampler_.next_due; }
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
  double started_ = now();
  size_t translated_images_ = 0;
};

}  // namespace allocswap
