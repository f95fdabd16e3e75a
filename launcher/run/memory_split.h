// Splits a tree's resident memory by who mapped it. The recording knows the owners of addresses, and the
// kernel what is resident there.
#pragma once

#include "launcher/system/memory_map.h"
#include "launcher/system/process_tree.h"
#include "profiler/recording/recording.h"

namespace allocswap {

struct MemorySplit {
  std::array<double, Moment::kParts> parts{};
  Recording::MappedBytes mapped;
  std::string largest_file;
};

// Pages that its processes share count once.
MemorySplit split_memory(const std::vector<ProcessStatus>& processes, const Recording& recording);

// For addresses from `start` on that have no known owner, by the ways of libc, the loader and the kernel.
Moment::Part guess_part(pid_t pid, uint64_t start, const Mapping& mapping, const Mapping& below,
                        bool is_glibc);

inline bool is_recording(const Mapping& mapping) { return contains(mapping.name, recording::kNamePrefix); }

}  // namespace allocswap
