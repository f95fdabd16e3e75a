// The private copies that forked processes have made of their parent's memory, by writing to it.
#pragma once

#include <map>

#include "launcher/memory/recorded_process.h"
#include "launcher/system/process_tree.h"

namespace allocswap {

// Those of `processes` that were forked from the image with this index, and have not called exec.
std::vector<ProcessStatus> forks_of(size_t index, const Snapshot& snapshot,
                                    const std::vector<ProcessStatus>& processes);

// In bytes.
struct Copies {
  std::map<uint32_t, double> of_blocks;    // By SampledBlock::site.
  std::map<uint32_t, double> of_mappings;  // By Range::owner.
};

// `samples` are the parent's, and `snapshot` has ranges.
Copies measure_copies(size_t index, const Snapshot& snapshot, const std::vector<SampledBlock>& samples,
                      const std::vector<ProcessStatus>& forks);

}  // namespace allocswap
