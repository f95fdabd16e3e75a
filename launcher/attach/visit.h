// Makes one running process begin or end a recording.
#pragma once

#include <sys/types.h>

#include "launcher/attach/refusal.h"
#include "support/file.h"

namespace allocswap {

struct VisitResult {
  Refusal refusal;
  double longest_pause = 0;  // Of one of its threads, in seconds.
};

// A copy of the library for such processes, which they can load whoever they are and whatever files they see.
Descriptor copy_visitor_library();

// SIGCHLD must be blocked for both. They keep trying for `patience` seconds.
VisitResult begin_recording_in(pid_t pid, int library, int recording, double patience);
VisitResult end_recording_in(pid_t pid, double patience);

}  // namespace allocswap
