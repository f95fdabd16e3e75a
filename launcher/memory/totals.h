// How much a tree has resident, where it does not matter what for.
#pragma once

#include "launcher/system/process_tree.h"

namespace allocswap {

struct MemoryUse {
  double resident = 0;  // Shared pages count once.
  double anonymous = 0;
  double huge = 0;
};

// Walks page tables, which takes about 5 ms for each GiB of small pages.
MemoryUse measure_memory(const std::vector<ProcessStatus>& processes);
// With no walk. Pages that it shares after a fork count in full.
double anonymous_bytes(pid_t pid);
// measure_memory's `resident`, but cheap for a lone process.
double resident_bytes(const std::vector<ProcessStatus>& processes);
}  // namespace allocswap
