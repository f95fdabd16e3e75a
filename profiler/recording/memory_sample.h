// Where a tree's resident memory was at one time.
#pragma once

#include <array>
#include <cstddef>

namespace allocswap {

inline constexpr size_t kMostMoments = 48;
// Seconds that a program may spend on freeing its memory before it ends.
inline constexpr double kLongestExit = 10;

struct MemorySample {
  // No byte is in two of them.
  enum Part {
    kLive,     // What live blocks asked for, as far as the allocator has that much resident.
    kPadding,  // What it gave them beyond that.
    kHeld,     // The rest of its memory.
    kMapped,   // The program's own mappings, which have sites.
    kStacks,
    kStatic,  // Written pages of programs, libraries and privately mapped files.
    kShared,  // Shared memory with no site.
    kUnseen,  // Anonymous memory that was mapped without libc's function.
    kProfiler,
    kFiles,
    kUnknown,  // Anonymous memory of a process that we cannot look into.
    kParts
  };
  static constexpr std::array kOutsideMalloc{kMapped, kStacks, kStatic, kShared, kUnseen};

  double seconds = 0;
  double live_bytes = 0, given_bytes = 0;  // Resident or not.
  double calls = 0, cpu_seconds = 0;       // The work so far.
  double waiting = 0;                      // 1 if the program had nothing to do, or else 0.
  std::array<double, kParts> parts{};

  [[nodiscard]] double in_malloc() const { return parts[kLive] + parts[kPadding] + parts[kHeld]; }
  [[nodiscard]] double outside_malloc() const {
    double sum = 0;
    for (const Part part : kOutsideMalloc) sum += parts[part];
    return sum;
  }
  [[nodiscard]] double anonymous() const { return in_malloc() + outside_malloc() + parts[kUnknown]; }
  [[nodiscard]] double resident() const { return anonymous() + parts[kProfiler] + parts[kFiles]; }
  // What the program could give back.
  [[nodiscard]] double in_use() const { return given_bytes + outside_malloc(); }
};

// Each of its numbers, in the order of the saved profile.
template <typename AnyMoment, typename Visitor>
void visit_numbers(AnyMoment& moment, Visitor visit) {
  for (auto* number : {&moment.seconds, &moment.live_bytes, &moment.given_bytes, &moment.calls,
                       &moment.cpu_seconds, &moment.waiting})
    visit(*number);
  for (auto& part : moment.parts) visit(part);
}

}  // namespace allocswap
