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
    kNoRoom,
    // These are about one variant.
    kTooShort,
    kWaits,
    kQuota,
    kSideEffect,
    kFailsWhenTraced,
    kFailsInLockstep,
    kBentByStops,
    kPurgeTimers,
  };

  Kind kind = kAsked;
  std::string variant = {};  // Empty for the baseline.
  SideEffect effect = {};
  double faults_alone = 0, faults_in_lockstep = 0;
};

struct Row {
  Variant variant;
  std::vector<RunResult> runs = {};
  std::vector<RunResult> partners = {};  // The reference's run that met the same noise as each of `runs`.
  std::optional<RunResult> lone = {};    // Untimed, and counted.
  std::optional<RunFailure> failure = {};
  std::optional<Obstacle> obstacle = {};
  bool output_differs = false;
  std::optional<RunFailure> profile_failure = {};
  std::string log = {};  // The end of its stderr, if it is disqualified.
  double expected_seconds = 0;
  bool dropped = false;    // It was clearly behind the leader.
  bool is_leader = false;  // Of a search.

  [[nodiscard]] bool is_disqualified() const {
    return failure || obstacle || (output_differs && !variant.is_other_command);
  }
  // A spec that has been timed.
  [[nodiscard]] bool is_choice() const {
    return !is_disqualified() && !variant.is_other_command && !runs.empty();
  }
  [[nodiscard]] const RunSummary* summary() const { return lone ? lone->summary.get() : nullptr; }
  [[nodiscard]] std::vector<double> values(const RunMetric& metric) const;
  [[nodiscard]] double typical(const RunMetric& metric) const { return median(values(metric)); }
  // Above 0 is better than the partner.
  [[nodiscard]] std::vector<double> log_ratios(const RunMetric& metric) const;
};
using Rows = std::vector<Row*>;

struct Comparison {
  Goal goal;
  Method method;
  std::deque<Row> rows;                      // The baseline first.
  std::vector<RunMetric> metrics = {kTime};  // The first decides the verdicts.
  // That any interval misses. The rest of 5% is set aside for looking after every round.
  double risk = 0.025;
  bool is_server = false;
  std::string huge_page_mode;
  bool machine_returns_huge_pages = false;

  std::optional<RunResult> first_run;
  Schedule schedule = Schedule::kSequential;
  ScheduleReason schedule_reason;
  size_t groups = 1;
  size_t rounds = 0;
  double seconds_per_round = 0;
  std::optional<size_t> candidates_tried;  // By a search.
  bool interrupted = false;
  bool output_varies = false;
  bool left_a_pipe_unread = false;
  bool chose_its_own_specs = false;
  std::vector<const Description*> missing_backends;
  Notices notices;
  std::string profile_folder;  // Once profiles have been saved there.

  [[nodiscard]] const Row& baseline() const { return rows[0]; }
  [[nodiscard]] bool is_baseline(const Row& row) const { return &row == &rows[0]; }
  [[nodiscard]] const RunMetric& memory_metric() const { return is_server ? kHeldMemory : kMeanMemory; }
  [[nodiscard]] const RunMetric& goal_metric() const {
    return goal.aim == Knob::kSpeed ? metrics[0] : memory_metric();
  }
  void forget_runs();
  [[nodiscard]] std::optional<Ratio> ratio(const Row& row, const RunMetric& metric) const;
  [[nodiscard]] std::optional<Ratio> speedup(const Row& row) const { return ratio(row, metrics[0]); }
  [[nodiscard]] Verdict verdict(const Row& row, const RunMetric& metric) const;
  [[nodiscard]] Verdict verdict(const Row& row) const { return verdict(row, metrics[0]); }
};

}  // namespace allocswap
