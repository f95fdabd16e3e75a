// Chooses between lockstep and one run at a time, and watches that lockstep stays fair. For servers
// side by side, the choice is between loads in slices and whole loads.
#pragma once

#include "launcher/measure/run_checker.h"

namespace allocswap {

class Scheduler {
 public:
  Scheduler(Comparison& comparison, Runner& runner, RunChecker& checker)
      : comparison_(comparison), runner_(runner), checker_(checker) {}

  // Given a plain run of the row: true if a traced one should follow, as lockstep is still open.
  [[nodiscard]] bool needs_trace(const RunResult& plain) const;
  // Decides, for the baseline, and for each other command leaves lockstep if that does not suit it.
  void admit(const Row& row, const RunResult& plain, const RunResult& traced);
  // For a search, which may try settings that lockstep would bend.
  void admit_finalist(const Row& row);
  // Each group runs with the reference, and fits in memory with it. Empty if a row does not.
  [[nodiscard]] std::vector<Rows> make_groups(const Row& reference, const Rows& rows) const;
  // False if these runs show that the schedule had to change. All rounds so far are then forgotten.
  bool guard(const Rows& rows, const std::vector<RunResult>& results);
  void fall_back(ScheduleReason reason);

 private:
  [[nodiscard]] std::optional<ScheduleReason> objection_to_lockstep(const RunResult& plain,
                                                                    const RunResult* traced) const;
  bool ends_by_clock(Row& row, const RunResult& result, const Rows& round);
  std::optional<ScheduleReason> trouble_in_lockstep(Row& row, const RunResult& result, const Rows& round);
  std::optional<ScheduleReason> trouble_side_by_side(Row& row, const RunResult& result);

  Comparison& comparison_;
  Runner& runner_;
  RunChecker& checker_;
  size_t largest_group_ = SIZE_MAX;
};

}  // namespace allocswap
