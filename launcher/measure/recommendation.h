// Judging: pure functions from what was measured to what to do.
#pragma once

#include "launcher/measure/pitfalls.h"

namespace allocswap {

struct Recommendation {
  enum Kind {
    kProven,
    kUnconfirmed,  // The leader, when it was interrupted.
    // From here on, the choice is stock.
    kBudgetTooSmall,
    kNothingMeasured,
    kOnlyCommands,
    kTiedToAllocator,
    kNoBackendRan,
    kOneLook,
    kFixedLength,
    kMemoryStillRising,
    kOverMemoryLimit,
    kGainCostsTooMuch,
    kBarelyAllocates,
    kNoGainShown,
    kNoGain,  // None beyond `largest_gain`.
  };
  // Where a gain in speed came from. With none of these, the program waited less.
  struct Causes {
    bool fewer_faults = false, less_system_time = false, less_user_time = false;
  };

  Kind kind = kNothingMeasured;
  const Row* choice = nullptr;
  Variant variant = {};  // The choice's, without the modifiers that had no effect.
  Rows held_back = {};   // They look better than the choice, but meet an objection. The best of each kind.
  const Row* best_on_goal = nullptr;  // Null unless a row is shown to be better than stock.
  const Row* leanest = nullptr;       // Null unless it saves much beside the choice.
  double largest_gain = INFINITY;     // The highest end of any row's interval.
  // A row that looks better than the choice, or another command, and the rounds in all that would tell.
  const Row* unproven = nullptr;
  double rounds_to_settle = 0;
  double budget_to_settle =
      0;  // For that row, and for those left untried. 0 if more time would change nothing.
  std::vector<const Row*> untried = {};
  std::optional<Causes> causes = {};
  std::vector<Pitfall> pitfalls = {};
  bool huge_pages_are_costly = false;
  bool memory_is_still_rising = false;  // Stock's, or that of the row that the answer is about.
  bool makes_many_library_calls = false;

  // Null where the report gives no verdict.
  [[nodiscard]] const Row* winner() const {
    return kind == kProven || kind >= kOverMemoryLimit ? choice : nullptr;
  }
};

Recommendation recommend(const Comparison& comparison);
// True if it would be chosen, were it not for the rested rounds that it owes.
bool lacks_only_rests(const Row& row, const Comparison& comparison);
// A row's verdict, but none on the time of a command that ends by the clock.
Verdict reported_verdict(const Comparison& comparison, const Row& row, const RunMetric& metric);

// What the work of its counted run takes.
double counted_seconds(const Row& baseline);
// NaN if the baseline was not counted.
double calls_per_second(const Row& baseline);

}  // namespace allocswap
