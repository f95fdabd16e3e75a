// Runs a program as our child, so that whoever started us can hardly tell that we are in between.
#pragma once

#include <functional>

#include "launcher/process/process_tree.h"
#include "launcher/process/spawn.h"
#include "profiler/analysis/summary.h"

namespace allocswap {

struct ForegroundRun {
  pid_t pid = 0;
  int wait_status = 0;
  ResourceUse use;
};

// `on_sample` gets the living processes and their memory, for about 2% of one processor at most.
ForegroundRun run_in_foreground(
    const Command& command, bool wait_for_descendants,
    const std::function<void(const std::vector<ProcessStatus>&, const MemoryUse&)>& on_sample);

// Ends as the program did: dies of its signal, or returns its exit code.
int end_like(int wait_status);

}  // namespace allocswap
