// Runs a program as our child, so that whoever started us can hardly tell that we are in between.
#pragma once

#include <functional>

#include "launcher/run/tree_sampler.h"
#include "launcher/system/spawn.h"

namespace allocswap {

struct ForegroundRun {
  pid_t pid = 0;
  int wait_status = 0;
  bool was_stopped = false;  // Someone told it to end.
  ResourceUse use;
};

// Whoever gives one also takes over the splitting of memory. It returns true to be called sooner.
using OnSample = std::function<bool(const TreeSampler::Sample&)>;
ForegroundRun run_in_foreground(const Command& command, bool wait_for_descendants, const OnSample& on_sample);

// Ends as the program did: dies of its signal, or returns its exit code.
int end_like(int wait_status);

}  // namespace allocswap
