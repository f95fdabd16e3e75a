// What all workloads that run on this machine have in common: the first runs, the checks, and rounds in
// random order.
#pragma once

#include <random>

#include "launcher/workload/run_checker.h"

namespace allocswap {

class LocalWorkload : public Workload {
 public:
  void plan() final;
  void study() final;
  void admit(const Row& row) override;
  void admit_finalist(const Row& row) final;
  void play(Round::Purpose purpose, const Row& reference, Rows rows) final;
  void resume(const std::vector<Event>& earlier) final;

  [[nodiscard]] double time_left() const final { return runner_.time_left(); }
  [[nodiscard]] double cost_of(const Row& row) const override { return runner_.cost_of_lone_run(row); }
  [[nodiscard]] double cost_of_round(const Row& reference, const Rows& rows) const override;

 protected:
  LocalWorkload(const WorkloadMeans& means, bool excuses_few_errors)
      : log_(means.log),
        executor_(means.executor),
        request_(means.request),
        runner_(means),
        checker_(log_, runner_, excuses_few_errors),
        random_(means.seed) {}

  // As they are now. They are asked for again whenever they may have changed.
  [[nodiscard]] virtual Traits traits() const = 0;
  [[nodiscard]] virtual Plan make_plan() const;
  // The baseline's first run, and its counted one. It may refuse the comparison.
  virtual void learn_from(const RunResult& first, const RunResult& second) = 0;
  // Given a plain run: true if a traced one should follow.
  [[nodiscard]] virtual bool needs_trace(const Row& /*row*/, const RunResult& /*plain*/) const {
    return false;
  }
  // For a variant that ran so. Without `traced`, it is the best that can be hoped for.
  [[nodiscard]] virtual ScheduleChanged choose_schedule(const Row& row, const RunResult& plain,
                                                        const RunResult* traced) const = 0;
  // True while the runs of a round are in memory at the same time.
  [[nodiscard]] virtual bool are_together() const { return comparison_.schedule == Schedule::kLockstep; }
  // By the comparison's schedule, and in this order.
  virtual std::vector<RunResult> run_together(const Rows& rows, double rest);
  // After runs that were together: what to do instead, if this one shows that they were not fair.
  virtual std::optional<ScheduleChanged> find_trouble(const Row& /*row*/, const RunResult& /*run*/,
                                                      const Rows& /*round*/) {
    return std::nullopt;
  }
  virtual void end_round() {}

  void publish_traits();
  // Each group runs with the reference, and fits in memory with it. Empty if a row does not.
  [[nodiscard]] std::vector<Rows> make_groups(const Row& reference, const Rows& rows) const;
  [[nodiscard]] ScheduleReason blame(ScheduleReason::Kind kind, const Row& row) const {
    return {kind, comparison_.is_baseline(row) ? "" : row.variant.name};
  }

  Log& log_;
  const Comparison& comparison_ = log_.comparison();
  Executor& executor_;
  const WorkloadRequest request_;
  Runner runner_;
  RunChecker checker_;

 private:
  void change_schedule(const ScheduleChanged& change);
  // False if this counted run disqualifies the row.
  bool accept_counted(const Row& row, const RunResult& result);
  void prove(const Row& row, const RunResult& result);
  // Empty if the round is void.
  std::optional<std::vector<Sample>> play_group(const Row& reference, Rows group, double rest);

  std::mt19937_64 random_;
};

}  // namespace allocswap
