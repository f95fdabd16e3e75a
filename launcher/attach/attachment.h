// Keeps a running process and its descendants in a recording.
//
// A helper process does the work, in a session of its own. It detaches when this process ends, however that
// happens. If the helper is killed too, the kernel tells the processes, and they stop recording by
// themselves.
#pragma once

#include "launcher/attach/visit.h"
#include "profiler/recording/recording.h"

namespace allocswap {

// As `ps` shows it.
inline constexpr const char* kHelperName = "allocswap-visit";

class Attachment {
 public:
  // The results begin with the root's. If that is a refusal, nothing was attached.
  Attachment(pid_t root, const Recording& recording);
  Attachment(const Attachment&) = delete;
  Attachment& operator=(const Attachment&) = delete;
  ~Attachment() { detach(); }

  [[nodiscard]] const std::vector<VisitResult>& results() const { return results_; }
  // One result for each process that it visits.
  std::vector<VisitResult> detach();

 private:
  pid_t root_;
  std::vector<VisitResult> results_;
  Descriptor lifeline_, news_;
  pid_t helper_ = 0;
};

}  // namespace allocswap
