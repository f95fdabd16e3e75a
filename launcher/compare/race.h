// Plays the rounds of a comparison: picks the schedule, guards it, and checks every run.
#pragma once

#include <cmath>
#include <random>

#include "launcher/compare/comparison.h"

namespace allocswap {

struct RaceOptions {
  Schedule schedule = Schedule::kAuto;
  double budget = 60;
  size_t runs = 0;  // A fixed number of rounds, or 0 to adapt.
  size_t warmup = 0;
  double timeout = INFINITY;
  bool ignore_failure = false;
  bool check_output = true;
  bool has_prepare = false;
};

class Race {
 public:
  using Rows = std::vector<Row*>;

  // The comparison must have its baseline. `on_progress` is told what is about to run.
  Race(
      Comparison& comparison, Executor& executor, RaceOptions options, uint64_t seed,
      std::function<void(std::string_view activity)> on_progress = [](std::string_view) {});

  // All of `compare`.
  void run();

  // Its steps, for `tune`. The first two fail if the baseline does.
  void run_baseline_once();
  void study_baseline(std::string_view why_sequential = "");
  // A lone, counted run: the proof of the swap, and the yardstick for lockstep's guard.
  void vet(Row& row);
  // One run of each, paired with `reference`. Rows that fail are disqualified.
  void play_round(Row& reference, Rows rows);
  // Rounds against the baseline, until the intervals are narrow enough or the deadline is near.
  void settle(Rows rows, double deadline, size_t least_rounds);
  void fall_back(const std::string& reason);

  [[nodiscard]] double elapsed() const { return executor_.clock() - started_; }
  [[nodiscard]] double cost_of_round(const Row& reference, const Rows& rows) const;
  // No run may go on past this moment.
  void set_hard_deadline(double seconds) { hard_deadline_ = seconds; }

 private:
  Row& baseline() { return comparison_.rows[0]; }
  [[nodiscard]] Entrant entrant(const Row& row) const;
  RunResult run_alone(Row& row, Watch watch);
  void choose_schedule(std::string_view why_sequential);
  std::string why_not_lockstep(Row& row);
  std::vector<Rows> make_groups(const Row& reference, const Rows& rows) const;
  bool play_group(Row& reference, Rows group);

  [[nodiscard]] std::string fault_in(const Row& row, const RunResult& result) const;
  [[nodiscard]] bool output_differs(const Row& row, const RunResult& result) const;
  bool accept(Row& row, const RunResult& result);
  void guard_lockstep(const Rows& rows);
  void retire_finished(Rows& rows);

  Comparison& comparison_;
  Executor& executor_;
  RaceOptions options_;
  std::mt19937_64 random_;
  std::function<void(std::string_view)> on_progress_;
  double started_;
  double hard_deadline_ = INFINITY;
  double overhead_ = 0;  // Seconds around each run: hooks, and a server's start and stop.
  std::optional<RunResult> first_run_;
  size_t largest_group_ = SIZE_MAX;
  bool status_varies_ = false;
};

}  // namespace allocswap
