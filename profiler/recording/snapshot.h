// A copy of what a recording holds, in ordinary types.
#pragma once

#include <array>
#include <cmath>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "profiler/recording/layout.h"

namespace allocswap {

struct Estimate {
  double value = 0;
  double variance = 0;

  // Half the width of the 95% interval.
  [[nodiscard]] double margin() const { return 1.96 * std::sqrt(variance); }
  Estimate& operator+=(const Estimate& other) {
    value += other.value;
    variance += other.variance;
    return *this;
  }
};

struct SiteFigures {
  double samples = 0;
  Estimate allocations, bytes, peak, leaked, temporary;
  double leaked_blocks = 0, foreign_frees = 0, small_growths = 0, timed_blocks = 0, log_lifetime = 0;

  SiteFigures& operator+=(const SiteFigures& other);
  [[nodiscard]] double typical_size() const {
    return allocations.value > 0 ? bytes.value / allocations.value : 0;
  }
  // The geometric mean in seconds, over the blocks that were freed. 0 if none was.
  [[nodiscard]] double typical_lifetime() const {
    return timed_blocks > 0 ? std::exp(std::min(log_lifetime / timed_blocks, 50.0)) * 1e-9 : 0;
  }
};

// Exact.
struct Counts {
  std::array<uint64_t, recording::kAllocatingFunctions> calls{}, bytes{};
  std::array<uint64_t, recording::kFreeingFunctions> free_calls{};
  std::array<uint64_t, recording::kSizeClasses> sizes{};

  Counts& operator+=(const Counts& other);
  [[nodiscard]] uint64_t allocations() const;
  [[nodiscard]] uint64_t frees() const;
  [[nodiscard]] uint64_t allocated_bytes() const;
};

struct ProcessSummary {
  int pid = 0;
  int parent_pid = 0;
  bool forked = false;
  bool huge_pages_disabled = false;
  std::string program;
  std::string allocator;
  uint32_t threads = 0;
  Counts counts;
  double live_bytes = 0;
  double peak_bytes = 0;
};

struct ModuleFile {
  std::string path;
  std::string build_id;  // In hexadecimal.
};

struct Losses {
  uint64_t processes = 0, threads = 0, samples = 0;
  uint64_t damaged_records = 0;
};

// What +direct did, over all processes.
struct Binding {
  uint64_t bound_calls = 0, inlined_calls = 0, private_pages = 0;
};

struct LeftOutProgram {
  std::string program;
  ObstacleKinds::Kind kind;
  uint32_t runs = 0;
};

struct TimelinePoint {
  double seconds = 0, live_bytes = 0, resident_bytes = 0;
};

struct Snapshot {
  struct Site {
    size_t process = 0;
    std::vector<recording::Frame> frames;
    SiteFigures figures;
  };

  recording::Mode mode = recording::Mode::kCount;
  std::string command;
  std::string spec;
  double started = 0;
  std::vector<ProcessSummary> processes;  // In order of their first call.
  std::map<uint32_t, ModuleFile> modules;
  std::vector<Site> sites;
  std::vector<TimelinePoint> timeline;
  Losses losses;
  Binding binding;
  std::vector<LeftOutProgram> left_out;
};

Counts total_counts(const std::vector<ProcessSummary>& processes);

enum class Detail { kProcesses, kSites };
// Safe on any bytes, and while they change. `mapping` must start on a cache line.
Snapshot read_snapshot(std::span<const std::byte> mapping, Detail detail);

}  // namespace allocswap
