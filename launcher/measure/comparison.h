// What a log adds up to: a row for each variant, with its runs, its ratios and its verdicts.
#pragma once

#include <deque>

#include "launcher/measure/events.h"
#include "launcher/measure/model.h"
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

struct Row {
  VariantId id = 0;
  Variant variant = {};
  std::vector<RunResult> runs = {};
  std::vector<RunResult> partners = {};  // The reference's run that met the same noise as each of `runs`.
  // The runs before this one picked the row, and so give no ratio.
  size_t counted_from = 0;
  double own_risk = 0;                  // That its interval misses, if it does not share the table's.
  std::optional<RunResult> lone = {};   // The latest.
  std::optional<RunResult> proof = {};  // The baseline's is a counted run.
  std::optional<RunFailure> failure = {};
  std::optional<Obstacle> obstacle = {};
  bool output_differs = false;
  std::optional<RunFailure> profile_failure = {};
  std::string log = {};  // The end of its stderr, if it is disqualified.
  double expected_seconds = 0;
  bool is_retired = false;
  bool dropped = false;  // It was clearly behind the leader.

  [[nodiscard]] bool is_disqualified() const {
    return failure || obstacle || (output_differs && !variant.is_other_command);
  }
  // A spec that has been timed.
  [[nodiscard]] bool is_choice() const {
    return !is_disqualified() && !variant.is_other_command && !runs.empty();
  }
  [[nodiscard]] const RunSummary* summary() const { return proof ? proof->summary.get() : nullptr; }
  [[nodiscard]] std::vector<double> values(const RunMetric& metric) const;
  // The median of the runs that have the figure, or 0.
  [[nodiscard]] double typical(const RunMetric& metric) const;
  // Of the counted runs. Above 0 is better than the partner.
  [[nodiscard]] std::vector<double> log_ratios(const RunMetric& metric) const;
  // The baseline, in the rounds that this row played.
  [[nodiscard]] Row partners_as_row() const { return {.runs = partners}; }
  [[nodiscard]] size_t counted_rounds() const { return runs.size() - counted_from; }
  // Its interval rests on its own rounds, and owes nothing to its having been picked.
  [[nodiscard]] bool is_confirmed() const;
};

using Rows = std::vector<const Row*>;

// Only a Log changes it.
struct Comparison : Setup {
  enum Stage { kStudy, kScreen, kConfirm };

  explicit Comparison(const Setup& setup) : Setup(setup) {}

  std::deque<Row> rows;  // The baseline first.
  Traits traits;
  Quirks quirks;
  std::optional<RunResult> first_run;
  std::optional<Plan> plan;
  PltSamples plt;  // Of all runs of the command without +direct, forgotten ones too.

  Schedule schedule = Schedule::kSequential;
  ScheduleReason schedule_reason;
  size_t largest_group = SIZE_MAX;
  size_t groups = 1, rounds = 0, duel_rounds = 0;

  Stage stage = kStudy;
  std::vector<Spec> openings;
  Model speeds, memories;
  VariantIds table;
  int duels = 0;
  double shared_risk = parameters::kRiskInTheScreen;  // For each row that has no risk of its own.

  bool interrupted = false;
  size_t candidates_tried = 0;  // By a search that has ended.
  std::string profile_folder;   // Once profiles have been saved there.

  [[nodiscard]] const Row& baseline() const { return rows[0]; }
  [[nodiscard]] bool is_baseline(const Row& row) const { return &row == &rows[0]; }
  // Null if it has not been entered.
  [[nodiscard]] const Row* find_row(const Spec& spec) const;
  [[nodiscard]] bool is_tried(const Spec& spec) const;
  // Those of the table that may play on, until the comparison has ended.
  [[nodiscard]] Rows open_rows() const;
  [[nodiscard]] const RunMetric& goal_metric() const {
    return goal.aim == Knob::kSpeed ? traits.metrics[0] : traits.memory;
  }

  [[nodiscard]] std::optional<Ratio> ratio(const Row& row, const RunMetric& metric) const;
  // The ratio's estimate, which a single round gives too.
  [[nodiscard]] double apparent_gain(const Row& row, const RunMetric& metric) const;
  [[nodiscard]] std::optional<Ratio> speedup(const Row& row) const { return ratio(row, traits.metrics[0]); }
  [[nodiscard]] Verdict verdict(const Row& row, const RunMetric& metric) const;
  [[nodiscard]] Verdict verdict(const Row& row) const { return verdict(row, traits.metrics[0]); }
};

}  // namespace allocswap
