// A command that ends by itself. Its variants run in lockstep where that is safe, and for as long as it stays
// fair.
#include <algorithm>

#include "launcher/measure/fixed_length.h"
#include "launcher/measure/pitfalls.h"
#include "launcher/workload/local_workload.h"
#include "processor/processor.h"
#include "profiler/analysis/costs.h"

namespace allocswap {
namespace {

using namespace parameters;

double busy_share(const RunResult& run) { return run.use.cpu_seconds() / run.seconds; }

// Samples decide where there are enough: a thread that waits for a processor on a crowded machine is not
// idle.
bool is_cpu_bound(const RunResult& run) {
  return std::isnan(run.idle_share)
             ? busy_share(run) > kBusyWithoutSamples
             : run.idle_share <= (busy_share(run) > kBusy ? kMostIdleIfBusy : kMostIdle);
}

// An allocator's purge timers run on while it is stopped, and so does anything that it waits for.
bool is_bent(const RunResult& run, const RunResult& lone) {
  const double extra = run.use.faults() - lone.use.faults();
  return (extra > kFaultNoise * lone.use.faults() &&
          extra * kSecondsPerFault > kNegligibleBend * lone.seconds) ||
         busy_share(run) > kBusyNoise * std::max(busy_share(lone), 1.0);
}

class CommandWorkload : public LocalWorkload {
 public:
  explicit CommandWorkload(const WorkloadMeans& means) : LocalWorkload(means, false) {}

 private:
  [[nodiscard]] Traits traits() const override {
    Traits traits{.metrics = request_.printed_metrics};
    traits.metrics.push_back(kTime);
    if (comparison_.goal.aim == Knob::kMemory) traits.metrics.push_back(kMeanMemory);
    return traits;
  }

  void learn_from(const RunResult& first, const RunResult& second) override {
    if (!checker_.failure_of(comparison_.baseline(), second) && skips_the_work(first, second))
      throw FirstRunDiffers{first.seconds, second.seconds};
  }

  [[nodiscard]] bool needs_trace(const Row& row, const RunResult& plain) const override {
    if (comparison_.is_baseline(row) && comparison_.method.check_output) return true;
    return comparison_.method.schedule == Schedule::kAuto &&
           choose_schedule(row, plain, nullptr).schedule == Schedule::kLockstep;
  }

  [[nodiscard]] ScheduleChanged choose_schedule(const Row& row, const RunResult& plain,
                                                const RunResult* traced) const override {
    const Method& method = comparison_.method;
    if (comparison_.goal.aim == Knob::kMemory) return {{ScheduleReason::kMemoryGoal}};
    if (!request_.printed_metrics.empty()) return {{ScheduleReason::kPrintedMetric}};
    if (method.schedule != Schedule::kAuto) return {{ScheduleReason::kAsked}, method.schedule};
    if (method.has_prepare) return {{ScheduleReason::kPrepare}};
    if (method.has_check) return {{ScheduleReason::kCheck}};
    if (plain.seconds < kShortestForLockstep) return {blame(ScheduleReason::kTooShort, row)};
    for (const RunResult* run : {&plain, traced}) {
      if (run != nullptr && run->side_effect) return blame_side_effect(row, *run);
    }
    // One thread under a quota of one processor is never held back.
    const double quota = executor_.processors_allowed();
    if (busy_share(plain) > kQuotaUsedUp * quota && (quota < 1 || plain.most_threads > 1))
      return {blame(ScheduleReason::kQuota, row)};
    // The first run may have waited for a cold disk.
    const bool next_run_may_tell = plain.read_from_disk && (traced == nullptr || is_cpu_bound(*traced));
    if (!is_cpu_bound(plain) && !next_run_may_tell) return {blame(ScheduleReason::kWaits, row)};
    if (traced != nullptr && checker_.failure_of(row, *traced))
      return {blame(ScheduleReason::kFailsWhenTraced, row)};
    return {{ScheduleReason::kSafe}, Schedule::kLockstep};
  }

  [[nodiscard]] ScheduleChanged blame_side_effect(const Row& row, const RunResult& run) const {
    ScheduleReason reason = blame(ScheduleReason::kSideEffect, row);
    reason.effect = *run.side_effect;
    return {reason};
  }

  std::optional<ScheduleChanged> find_trouble(const Row& row, const RunResult& run,
                                              const Rows& round) override {
    if (run.side_effect) return blame_side_effect(row, run);
    // A hang is too costly to see twice, and the traced run has ruled out a shared lock.
    if (run.failure && comparison_.method.schedule == Schedule::kAuto) return std::nullopt;
    if (checker_.is_suspect(row, run) && checker_.accept(row, runner_.run_alone(row)) &&
        checker_.is_suspect(row, run))
      return {{{ScheduleReason::kFailsInLockstep}}};
    if (row.is_disqualified()) return std::nullopt;
    if (ends_by_clock(row, run, round)) return {{blame(ScheduleReason::kEndsByClock, row)}};
    if (!is_bent_by_stops(row, run)) return std::nullopt;
    ScheduleReason reason = blame(ScheduleReason::kBentByStops, row);
    reason.faults_alone = row.lone->use.faults();
    reason.faults_in_lockstep = run.use.faults();
    // Fewer neighbours make the stops shorter.
    return {{reason, round.size() > 2 ? Schedule::kLockstep : Schedule::kSequential,
             round.size() > kSmallGroup + 2 ? kSmallGroup : 1}};
  }

  const RunResult& run_alone_again(const Row& row) {
    log_.append(RanAlone{row.id, runner_.run_alone(row)});
    return *row.lone;
  }

  bool ends_by_clock(const Row& row, const RunResult& run, const Rows& round) {
    if (!row.lone || row.runs.size() > 1 || run.span_seconds == 0) return false;
    if (row.runs.empty() && ended_on_time_with_less_work(run, *row.lone)) return true;
    // Work that comes before its clock starts makes it end late. And a lone run in a crowded moment does as
    // little, but takes longer. A fresh lone run settles both, with a second chance in the second round.
    if ((!did_less_work(run, *row.lone) && run.seconds >= kLessWork * row.lone->seconds) ||
        !did_less_work(run, run_alone_again(row)))
      return false;
    // A shared processor can be half as fast again for the length of a round, so it must happen twice.
    return did_less_work(run_together(round, 0)[std::find(round.begin(), round.end(), &row) - round.begin()],
                         *row.lone);
  }

  // It takes two rounds, and a fresh lone run, to rule out chance. A row that faults each page in only once
  // needs no lone run.
  bool is_bent_by_stops(const Row& row, const RunResult& run) {
    if (row.runs.size() != 1) return false;
    const auto both_are_bent = [&](const RunResult& lone) {
      return is_bent(row.runs[0], lone) && is_bent(run, lone);
    };
    RunResult yardstick = row.lone.value_or(*comparison_.baseline().lone);
    if (!row.lone)
      yardstick.use.minor_faults = kPeakMemory.of(run) / static_cast<double>(processor::page_size());
    const bool has_time = comparison_.method.runs > 0 || time_left() >= kRunsToStartAgain * cost_of(row);
    return has_time && both_are_bent(yardstick) && both_are_bent(run_alone_again(row));
  }
};

}  // namespace

std::unique_ptr<Workload> make_command(const WorkloadMeans& means) {
  return std::make_unique<CommandWorkload>(means);
}

}  // namespace allocswap
