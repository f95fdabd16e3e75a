// What a comparison has measured, and what that amounts to.
#pragma once

#include <deque>
#include <functional>

#include "launcher/compare/executor.h"
#include "launcher/compare/statistics.h"

namespace allocswap {

enum class Schedule { kAuto, kLockstep, kSequential };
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

std::string_view name_of(Schedule schedule);
std::string_view name_of(Verdict verdict);

// A figure of each run that variants are compared by.
struct Measure {
  std::string name;
  bool higher_is_better;
  std::string (*format)(double value);
  std::function<double(const RunResult&)> of;

  // The logarithm of their ratio. Above 0, `run` is the better.
  [[nodiscard]] double gain(const RunResult& run, const RunResult& partner) const;
};
extern const Measure kTime, kCpuTime, kSystemTime, kFaults, kPeakMemory, kMeanMemory, kHeldMemory;

struct Row {
  Variant variant;
  std::vector<RunResult> runs = {};
  std::vector<RunResult> partners = {};  // The reference's run that met the same noise as each of `runs`.
  std::optional<RunResult> lone = {};    // Untimed, and counted.
  std::optional<Verdict> disqualified = {};
  std::string note = {};
  std::string log = {};  // The end of its stderr, if it is disqualified.
  double expected_seconds = 0;
  bool dropped = false;  // It was clearly behind the leader.

  [[nodiscard]] std::vector<double> values(const Measure& measure) const;
  [[nodiscard]] double typical(const Measure& measure) const { return median(values(measure)); }
  // Above 0 is better than the partner.
  [[nodiscard]] std::vector<double> log_ratios(const Measure& measure) const;
};

struct Comparison {
  std::deque<Row> rows;                     // The baseline first.
  std::vector<Measure> measures = {kTime};  // The first decides the verdicts.
  double precision = 0.01;
  double risk =
      0.025;  // That any interval misses. The rest of 5% is set aside for looking after every round.
  bool is_server = false;
  bool machine_returns_huge_pages = false;
  Schedule schedule = Schedule::kSequential;
  std::string schedule_reason;
  size_t groups = 1;
  size_t rounds = 0;
  double seconds_per_round = 0;
  bool has_fixed_rounds = false;
  bool interrupted = false;
  Strings notes;

  void forget_runs();
  [[nodiscard]] double risk_per_row() const;
  [[nodiscard]] std::optional<Ratio> ratio(const Row& row, const Measure& measure) const;
  [[nodiscard]] std::optional<Ratio> speedup(const Row& row) const { return ratio(row, measures[0]); }
  [[nodiscard]] Verdict verdict(const Row& row, const Measure& measure) const;
  [[nodiscard]] Verdict verdict(const Row& row) const { return verdict(row, measures[0]); }
  // About how much longer it would take to settle every inconclusive row. 0 if there is none.
  [[nodiscard]] double seconds_to_settle() const;
};

}  // namespace allocswap
