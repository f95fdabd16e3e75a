// The parts of a recorded tree's resident memory. The recording knows the owners of addresses, and how much
// of each heap is live.
#pragma once

#include "launcher/system/process_tree.h"
#include "profiler/recording/recording.h"

namespace allocswap {

struct MemorySplit {
  std::array<double, MemorySample::kParts> parts{};
  Recording::ResidentSites sites = {};
  LargestFile largest_file;
};

// Pages that its processes share count once.
MemorySplit split_memory(const std::vector<ProcessStatus>& processes, const Recording& recording);

}  // namespace allocswap
