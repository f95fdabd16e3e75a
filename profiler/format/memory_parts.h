// Resident memory, in the few parts that reports show.
#pragma once

#include <optional>

#include "profiler/recording/memory_sample.h"

namespace allocswap {

// They add up to `resident`. Those that are empty could not be told apart.
struct MemoryParts {
  double resident = 0;
  std::optional<double> live, allocator, outside_malloc, files;

  static MemoryParts at(const MemorySample& moment, bool is_attached);
  MemoryParts& operator+=(const MemoryParts& other);
};

}  // namespace allocswap
