// How much a tree has resident, where it does not matter what for.
#pragma once

#include <vector>

#include "launcher/system/process_tree.h"

namespace allocswap {

// Pages from the kernel's reserved pool of huge pages count in all three, though the kernel's own RSS lacks
// them.
struct MemoryUse {
  double resident = 0;  // Shared pages count once.
  double anonymous = 0;
  double huge = 0;
};

// The texts of a process's status and smaps_rollup.
struct MemoryFiles {
  std::string status, rollup = {};
};

std::string read_status(pid_t pid);
// Of one process, with no walk, and so without `huge`. Pages that it shares after a fork count in full.
MemoryUse memory_in_status(const std::string& status);
MemoryUse add_up_memory(const std::vector<MemoryFiles>& processes);
// Walks page tables, which takes about 5 ms for each GiB of small pages.
MemoryUse measure_memory(const std::vector<ProcessStatus>& processes);
// measure_memory's `resident`, but cheap for a lone process.
double resident_bytes(const std::vector<ProcessStatus>& processes);

}  // namespace allocswap
