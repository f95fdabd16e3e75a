// All that can happen in a comparison. These are facts alone: report/ has the words for them.
#pragma once

#include <variant>

#include "launcher/backend/spec.h"
#include "launcher/measure/setup.h"
#include "launcher/measure/traits.h"

namespace allocswap {

// One row of a comparison: a spec for the command, or another command.
struct Variant {
  std::string name;
  Strings command;
  Spec spec = {};
  bool is_other_command = false;
  std::optional<Spec> working_spec = {};  // Without the modifiers that are known to do nothing here.
};

using VariantId = size_t;  // In the order of their entry, which starts with stock.
using VariantIds = std::vector<VariantId>;

struct Entered {
  Variant variant;
  double expected_seconds = 0;  // Or 0 for as long as stock.
};

// A run outside any round. Stock's first one is what the plan is based on.
struct RanAlone {
  VariantId variant;
  RunResult run;
};

// Made after the first run.
struct Plan {
  double seconds_per_run = 0;
  double seconds_per_round = 0;  // Of the baseline, every other command, and one spec.
  double least_useful_seconds = 0;
  double seconds = 0;  // The most that it will take. 0 if the budget leaves no room for a round.
  bool raised_the_budget = false;
  bool has_room_for_rests = true;
  double budget = 0;  // These two take the place of the method's.
  size_t runs = 0;
};

// The run that showed who served malloc.
struct Proved {
  VariantId variant;
  RunResult run;
};

// Another command may print what it likes, so there `differing` is only noted.
struct Disqualified {
  VariantId variant;
  std::optional<RunFailure> failure = {};
  std::optional<Obstacle> obstacle = {};
  Strings differing = {};      // The names of its outputs that are not as stock's.
  bool has_no_effect = false;  // Another row is the same in effect.
  std::string log = {};        // The end of its stderr.
};

struct ScheduleReason {
  enum Kind {
    kAsked,
    kSafe,
    kServer,
    kPrepare,
    kMemoryGoal,
    kPrintedMetric,
    kNoRoom,
    kServersFit,
    kSoak,
    kFailsInLockstep,
    kFailsBesideOthers,
    kServesWhilePaused,
    // These are about one variant.
    kTooShort,
    kWaits,
    kQuota,
    kSideEffect,
    kFailsWhenTraced,
    kBentByStops,
    kEndsByClock,
    kPurgeTimers,
    kCheck,  // About no variant.
  };
  Kind kind = kAsked;
  std::string variant = {};  // Empty for the baseline.
  SideEffect effect = {};
  double faults_alone = 0, faults_in_lockstep = 0;
};

// The rounds before it were not fair, and count for nothing.
struct ScheduleChanged {
  ScheduleReason reason;
  Schedule schedule = Schedule::kSequential;
  size_t largest_group = SIZE_MAX;  // Beside the reference.
};

struct Sample {
  VariantId variant;
  RunResult run;
};

// Runs that met the same noise. A round that does not fit in memory is played in groups, each with the
// reference.
struct Round {
  enum Purpose { kWarmUp, kScreen, kDuel, kFixed, kRested };

  double when;  // In seconds since the start.
  Purpose purpose;
  std::vector<Sample> samples;  // The reference's comes first. Empty if that failed.
  size_t group = 0, groups = 1;
};

struct ScreenBegan {
  std::vector<Spec> openings;  // The likeliest first.
};

struct ScreenEnded {
  VariantIds table;  // The rows that go on, in the order in which to try any that the screen did not.
};

// Its rounds so far picked the row, and so flatter it.
struct DuelEntered {
  VariantId variant;
};

// They need no more rounds.
struct Retired {
  VariantIds settled, clearly_behind;
};

// The events so far are those of an earlier comparison, which has been looked at.
struct Resumed {};

struct Ended {
  bool was_interrupted = false;
};

struct ProfilesSaved {
  std::string folder;
  std::map<VariantId, RunFailure> failures;
};

using Event =
    std::variant<Entered, Traits, Quirks, RanAlone, Plan, Proved, Disqualified, ScheduleChanged, Round,
                 ScreenBegan, ScreenEnded, DuelEntered, Retired, Resumed, Ended, ProfilesSaved>;

}  // namespace allocswap
