// Makes one running process begin or end a recording.
#pragma once

#include <sys/types.h>

#include <vector>

#include "launcher/attach/refusal.h"
#include "support/file.h"

namespace allocswap {

struct VisitResult {
  Refusal refusal;
  double longest_pause = 0;  // Of one of its threads, in seconds.
};

// A copy of the library for such processes, which they can load whoever they are and whatever files they see.
Descriptor copy_visitor_library();

// On the monotonic clock. The longer it has been `since`, the more a thread may be disturbed.
struct Patience {
  double since, until;
};

// SIGCHLD must be blocked for both.
VisitResult begin_recording_in(pid_t pid, int library, int recording, Patience patience);
VisitResult end_recording_in(pid_t pid, Patience patience);

// It stops the thread for a moment. Empty if it cannot. The caller must not be the process's parent, whose
// waits would see that stop.
std::vector<uint64_t> read_registers(pid_t pid, pid_t thread);

}  // namespace allocswap
