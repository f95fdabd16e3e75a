// What a comparison has measured. These are facts alone: report/ has the words for them.
#pragma once

#include <deque>

#include "launcher/measure/executor.h"
#include "launcher/measure/goal.h"
#include "launcher/measure/run_metric.h"
#include "launcher/measure/statistics.h"

namespace allocswap {

enum class Verdict {
  kBaseline,
  kFaster,
  kSlower,
  kSame,
  kInconclusive,
  kFailed,
  kOutputDiffers,
  kNotSwapped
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
    // These are about one variant.
    kTooShort,
    kWaits,
    kQuota,
    kSideEffect,
    kFailsWhenTraced,
    kFailsInLockstep,
    kFailsBesideOthers,
    kServesWhilePaused,
    kBentByStops,
    kEndsByClock,
    kPurgeTimers,
  };

  Kind kind = kAsked;
  std::string variant = {};  // Empty for the baseline.
  SideEffect effect = {};
  double faults_alone = 0, faults_in_lockstep = 0;
};

// Made after the first run.
struct Plan {
  double seconds_per_run = 0;
  double seconds_per_round = 0;  // Of the baseline, every other command, and one spec.
  double least_useful_seconds = 0;
  double seconds = 0;  // The most that it will take. 0 if the budget leaves no room for a round.
  bool raised_the_budget = false;
};

struct Row {
  Variant variant;
  std::vector<RunResult> runs = {};
  std::vector<RunResult> partners = {};  // The reference's run that met the same noise as each of `runs`.
  // The runs before this one picked the row, and so give no ratio.
  size_t counted_from = 0;
  double own_risk = 0;                  // That its interval misses, if it has been in a duel.
  std::optional<RunResult> lone = {};   // Untimed.
  std::optional<RunResult> proof = {};  // The run that showed who served malloc.
  std::optional<RunFailure> failure = {};
  std::optional<Obstacle> obstacle = {};
  bool output_differs = false;
  std::optional<RunFailure> profile_failure = {};
  std::string log = {};  // The end of its stderr, if it is disqualified.
  double expected_seconds = 0;
  bool dropped = false;    // It was clearly behind the leader.
  bool is_out = false;     // A search has ended its screen, and left this row out of the duel.
  bool is_leader = false;  // By the screen's model, which weighs all rounds.

  [[nodiscard]] bool is_disqualified() const {
    return failure || obstacle || (output_differs && !variant.is_other_command);
  }
  // A spec that has been timed.
  [[nodiscard]] bool is_choice() const {
    return !is_disqualified() && !variant.is_other_command && !runs.empty();
  }
  [[nodiscard]] const RunSummary* summary() const { return lone ? lone->summary.get() : nullptr; }
  [[nodiscard]] std::vector<double> values(const RunMetric& metric) const;
  // The median of the runs that have the figure, or 0.
  [[nodiscard]] double typical(const RunMetric& metric) const;
  // Of the counted runs. Above 0 is better than the partner.
  [[nodiscard]] std::vector<double> log_ratios(const RunMetric& metric) const;
  // The baseline, in the rounds that this row played.
  [[nodiscard]] Row partners_as_row() const { return {.variant = {}, .runs = partners}; }
  [[nodiscard]] size_t counted_rounds() const { return runs.size() - counted_from; }
  // Its interval rests on its own rounds, and owes nothing to its having been picked.
  [[nodiscard]] bool is_confirmed() const;
};
using Rows = std::vector<Row*>;

struct Comparison {
  Goal goal;
  Method method;
  std::deque<Row> rows;                      // The baseline first.
  std::vector<RunMetric> metrics = {kTime};  // The first decides the verdicts.
  double shared_risk = 0.001;  // That the interval misses, for each row that has no risk of its own.
  std::string own_backend = "glibc";
  bool is_server = false;
  bool load_has_fixed_length = false;
  bool stock_has_load_errors = false;
  std::string huge_page_mode;
  Strings backends_on_huge_pages;  // Those that ask for them unprompted.
  bool machine_returns_huge_pages = false;

  std::optional<RunResult> first_run;
  PltSamples plt;  // Of all runs of the command without +direct, forgotten ones too.
  std::optional<Plan> plan;
  Schedule schedule = Schedule::kSequential;
  ScheduleReason schedule_reason;
  size_t groups = 1;
  size_t rounds = 0;
  std::optional<size_t> candidates_tried;  // By a search.
  bool screen_is_over = false;
  bool interrupted = false;
  bool output_varies = false;
  bool left_a_pipe_unread = false;
  bool chose_its_own_specs = false;
  std::vector<const Description*> missing_backends;
  Notices notices;
  std::string profile_folder;  // Once profiles have been saved there.

  [[nodiscard]] const Row& baseline() const { return rows[0]; }
  [[nodiscard]] bool is_baseline(const Row& row) const { return &row == &rows[0]; }
  [[nodiscard]] bool is_soak() const { return method.server.soak > 0; }
  // The servers of a round are up together. The schedule then says whether their loads run in slices.
  [[nodiscard]] bool is_side_by_side() const {
    return method.server.side_by_side && schedule_reason.kind != ScheduleReason::kNoRoom &&
           schedule_reason.kind != ScheduleReason::kFailsBesideOthers;
  }
  // Null if it is not among the metrics.
  [[nodiscard]] const RunMetric* find_metric(std::string_view name) const;
  [[nodiscard]] const RunMetric& memory_metric() const {
    return is_soak() ? kMemoryLevel : is_server ? kHeldMemory : kMeanMemory;
  }
  [[nodiscard]] const RunMetric& goal_metric() const {
    return goal.aim == Knob::kSpeed ? metrics[0] : memory_metric();
  }
  // True if it is on the other side from stock, and so meets the swinging cost of fresh huge pages.
  [[nodiscard]] bool changes_pages(const Spec& spec) const;
  void forget_runs();
  [[nodiscard]] std::optional<Ratio> ratio(const Row& row, const RunMetric& metric) const;
  // The ratio's estimate, which a single round gives too.
  [[nodiscard]] double apparent_gain(const Row& row, const RunMetric& metric) const;
  [[nodiscard]] std::optional<Ratio> speedup(const Row& row) const { return ratio(row, metrics[0]); }
  [[nodiscard]] Verdict verdict(const Row& row, const RunMetric& metric) const;
  [[nodiscard]] Verdict verdict(const Row& row) const { return verdict(row, metrics[0]); }
};

}  // namespace allocswap
