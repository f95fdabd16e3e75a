// A copy of what a recording holds, in ordinary types.
#pragma once

#include <array>
#include <cmath>
#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "profiler/recording/layout.h"

namespace allocswap {

struct Estimate {
  static constexpr double kMarginInDeviations = 1.96;
  double value = 0;
  double variance = 0;

  // Half the width of the 95% interval.
  [[nodiscard]] double margin() const { return kMarginInDeviations * std::sqrt(variance); }
  Estimate& operator+=(const Estimate& other) {
    value += other.value;
    variance += other.variance;
    return *this;
  }
  // Of two that are independent.
  Estimate operator-(const Estimate& other) const { return {value - other.value, variance + other.variance}; }
  // Among hundreds of sites some pass their error bar by chance, so this asks for half as much again.
  [[nodiscard]] bool differs_from_zero() const { return std::abs(value) >= std::max(1.5 * margin(), 0.5); }
};

struct SiteFigures {
  double samples = 0;
  Estimate allocations = {}, bytes = {}, peak = {}, leaked = {}, temporary = {}, lost = {};
  Estimate resident = {}, referenced = {};  // From note_what_is_left(). They are not saved.
  double leaked_blocks = 0, foreign_frees = 0, small_growths = 0, timed_blocks = 0, log_lifetime = 0;
  double timed_live_blocks = 0, live_seconds = 0;  // Their ages, when their process was last seen.
  double most_live = 0;                            // At any time, in one process, if every call was recorded.
  CensusOfSite census = {};
  uint32_t mapping_traits = 0;
  std::vector<float> history = {};  // Its live and resident bytes at each moment. Empty if it never had any.
  std::vector<float> allocated = {};  // `bytes` at each moment. Empty if it had none by the last.

  SiteFigures& operator+=(const SiteFigures& other);
  // What was freed after a census was not lost.
  void keep_lost_within_live();
  [[nodiscard]] double typical_size() const {
    return allocations.value > 0 ? bytes.value / allocations.value : 0;
  }
  // So many of its bytes, as well as its samples know them.
  [[nodiscard]] Estimate sampled(double part) const {
    return {part, bytes.value > 0 ? part * bytes.variance / bytes.value : 0};
  }
  [[nodiscard]] bool is_mostly_unfreed() const { return leaked_blocks > allocations.value / 2; }
  [[nodiscard]] double bytes_at(size_t moment) const { return moment < history.size() ? history[moment] : 0; }
  [[nodiscard]] double allocated_by(size_t moment) const {
    return moment < allocated.size() ? allocated[moment] : 0;
  }
  // In seconds, or 0 if unknown. Where most blocks were never freed, it is their mean age, and so a lower
  // bound. Otherwise it is the geometric mean over those that were.
  [[nodiscard]] double typical_lifetime() const {
    if (is_mostly_unfreed()) return timed_live_blocks > 0 ? live_seconds / timed_live_blocks : 0;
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
  [[nodiscard]] bool has_pymalloc() const { return calls[recording::kPymalloc] > 0; }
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
  Estimate live = {}, peak = {};
  // Above 1 where it is the sum of so many ended processes of one program. It then has no pid.
  uint64_t count = 1;
  double largest_peak = 0;
  CensusOfProcess census = {};

  // Of one process, and not a sum.
  [[nodiscard]] Estimate own_peak() const {
    return count > 1 ? Estimate{largest_peak, peak.variance / static_cast<double>(count)} : peak;
  }
};

struct ModuleFile {
  std::string path;
  std::string build_id;  // In hexadecimal.
  // These are not saved.
  int64_t seen_at = 0;
  int pid = 0;
  uint64_t sighting = 0;  // Differs for each process and file of a recording.
};

struct SourceLine {
  std::string function;
  std::string file;  // Empty if unknown.
  int line = 0;
};

struct Losses {
  uint64_t processes = 0, threads = 0, samples = 0;
  uint64_t damaged_records = 0;
  uint64_t sandboxed = 0;  // Processes whose own filter forbade a call of the recorder's.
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

// By its resident pages.
struct LargestFile {
  std::string path;
  uint32_t traits = 0;  // MappingTraits.
};

struct TimelinePoint {
  double seconds = 0, live_bytes = 0, resident_bytes = 0;
};

struct Snapshot {
  struct Site {
    size_t process = 0;
    std::vector<recording::Frame> frames;
    SiteFigures figures;
    uint32_t mapping_owner = 0, holder = 0;
  };
  // What only a running process has.
  struct Image {
    size_t offset = 0;  // Of its record.
    size_t forked_from = SIZE_MAX;
    double inherited_bytes = 0, given_bytes = 0;
    std::vector<recording::Range> ranges = {};  // From the lowest up, and apart.
    bool misses_allocator = false, has_generated_code = false;
    uint32_t id = 0;  // No other image of the recording has it.
    // As in recording::Process.
    uint64_t own_address = 0, table_address = 0, leaving_stack = 0;
    uint32_t leaving_thread = 0;
  };
  struct Place {
    size_t process, offset;
  };

  recording::Mode mode = recording::Mode::kCount;
  bool is_attached = false, checks_leaks = false;
  std::string command;
  std::string spec;
  double started = 0;
  std::vector<ProcessSummary> processes;         // In order of their first call.
  std::vector<Image> images;                     // One for each of them.
  std::vector<ModuleFile> modules;               // A frame has an index into these, plus 1.
  std::map<recording::Frame, SourceLine> lines;  // Of interpreted code.
  std::string unknown_interpreter;
  std::deque<Site> sites;
  std::vector<Place> site_places;
  std::vector<TimelinePoint> timeline;
  std::vector<MemorySample> moments;
  LargestFile largest_file;
  double memory_limit = 0;
  std::vector<std::string> holders{""};  // By Site::holder.
  Losses losses;
  Binding binding;
  std::vector<LeftOutProgram> left_out;
};

Counts total_counts(const std::vector<ProcessSummary>& processes);

// By pid. After exec, only the newest image of a process holds memory.
std::map<int, size_t> newest_images(const Snapshot& snapshot);

enum class Detail { kProcesses, kRanges, kSitePlaces, kSites };
// Safe on any bytes, and while they change. `mapping` must start on a cache line.
Snapshot read_snapshot(std::span<const std::byte> mapping, Detail detail);

}  // namespace allocswap
