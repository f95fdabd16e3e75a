#include "launcher/measure/scheduler.h"

#include <algorithm>

#include "profiler/analysis/costs.h"

namespace allocswap {
namespace {

// A run needs a few slices to share the others' noise.
constexpr double kShortestRun = 0.03;

double busy_share(const RunResult& run) { return run.use.cpu_seconds() / run.seconds; }

// Samples decide where there are enough: a thread that waits for a processor on a crowded machine is not
// idle.
bool is_cpu_bound(const RunResult& run) {
  return std::isnan(run.idle_share) ? busy_share(run) > 0.75
                                    : run.idle_share <= (busy_share(run) > 0.85 ? 0.15 : 0.02);
}

// An allocator's purge timers run on while it is stopped, and so does anything that it waits for.
bool is_bent(const RunResult& run, const RunResult& lone) {
  constexpr double kFaultNoise = 0.1, kNegligibleTime = 0.005, kBusyNoise = 1.4;
  const double extra = run.use.faults() - lone.use.faults();
  return (extra > kFaultNoise * lone.use.faults() &&
          extra * kSecondsPerFault > kNegligibleTime * lone.seconds) ||
         busy_share(run) > kBusyNoise * std::max(busy_share(lone), 1.0);
}

}  // namespace

void Scheduler::choose() {
  const Method& method = comparison_.method;
  ScheduleReason& reason = comparison_.schedule_reason;
  if (comparison_.is_server) {
    reason = {ScheduleReason::kServer};
  } else if (comparison_.goal.aim == Knob::kMemory) {
    reason = {ScheduleReason::kMemoryGoal};
  } else if (method.schedule != Schedule::kAuto) {
    comparison_.schedule = method.schedule;
  } else if (method.has_prepare) {
    reason = {ScheduleReason::kPrepare};
  } else {
    reason = objection_to_lockstep(comparison_.baseline(), *comparison_.first_run)
                 .value_or(ScheduleReason{ScheduleReason::kSafe});
    if (reason.kind == ScheduleReason::kSafe) comparison_.schedule = Schedule::kLockstep;
  }
}

void Scheduler::admit(const Row& row) {
  if (comparison_.schedule != Schedule::kLockstep) return;
  if (comparison_.candidates_tried && row.variant.spec.depends_on_timers())
    return fall_back({ScheduleReason::kPurgeTimers, row.variant.name});
  if (!row.variant.is_other_command || comparison_.method.schedule != Schedule::kAuto) return;
  if (auto objection = objection_to_lockstep(row, *row.lone)) {
    objection->variant = row.variant.name;
    fall_back(*objection);
  }
}

std::optional<ScheduleReason> Scheduler::objection_to_lockstep(const Row& row, const RunResult& lone) {
  if (lone.seconds < kShortestRun) return {{ScheduleReason::kTooShort}};
  if (lone.side_effect) return {{ScheduleReason::kSideEffect, "", *lone.side_effect}};
  // One thread under a quota of one processor is never held back.
  const double quota = runner_.executor.processors_allowed();
  if (busy_share(lone) > 0.9 * quota && (quota < 1 || lone.most_threads > 1))
    return {{ScheduleReason::kQuota}};
  // The first run may have waited for a cold disk.
  if (!is_cpu_bound(lone) && (lone.use.major_faults == 0 || !is_cpu_bound(runner_.run_alone(row))))
    return {{ScheduleReason::kWaits}};
  const RunResult traced = runner_.run_alone(row, Watch::kSideEffects);
  if (traced.side_effect) return {{ScheduleReason::kSideEffect, "", *traced.side_effect}};
  if (checker_.failure_of(row, traced)) return {{ScheduleReason::kFailsWhenTraced}};
  return std::nullopt;
}

void Scheduler::fall_back(ScheduleReason reason) {
  comparison_.schedule = Schedule::kSequential;
  comparison_.schedule_reason = std::move(reason);
  comparison_.forget_runs();
}

std::vector<Rows> Scheduler::make_groups(const Row& reference, const Rows& rows) const {
  constexpr double kGrowthOfUnknownRow = 1.5;
  if (comparison_.schedule != Schedule::kLockstep) return {rows};
  const auto memory_of = [&](const Row& row) {
    if (row.runs.empty() && !row.lone) return kGrowthOfUnknownRow * kPeakMemory.of(*comparison_.first_run);
    return kPeakMemory.of(row.runs.empty() ? *row.lone : row.runs.back());
  };
  const double room = runner_.executor.memory_to_spare() - memory_of(reference);
  std::vector<Rows> groups(1);
  double taken = 0;
  for (Row* row : rows) {
    if (memory_of(*row) > room) return {};
    if (taken + memory_of(*row) > room || groups.back().size() == largest_group_) {
      groups.emplace_back();
      taken = 0;
    }
    groups.back().push_back(row);
    taken += memory_of(*row);
  }
  return groups;
}

std::optional<ScheduleReason> Scheduler::trouble_in_lockstep(Row& row, const RunResult& result) {
  const std::string name = comparison_.is_baseline(row) ? "" : row.variant.name;
  if (result.side_effect) return {{ScheduleReason::kSideEffect, name, *result.side_effect}};
  if (checker_.is_suspect(row, result) && checker_.accept(row, runner_.run_alone(row)) &&
      checker_.is_suspect(row, result))
    return {{ScheduleReason::kFailsInLockstep, name}};
  // It takes its first two rounds, and two lone runs, to rule out chance.
  const auto both_are_bent = [&](const RunResult& lone) {
    return is_bent(row.runs[0], lone) && is_bent(result, lone);
  };
  if (row.runs.size() != 1 || !row.lone || row.lone->seconds == 0 || !both_are_bent(*row.lone) ||
      !both_are_bent(runner_.run_alone(row)))
    return std::nullopt;
  return {{ScheduleReason::kBentByStops, name, {}, row.lone->use.faults(), result.use.faults()}};
}

bool Scheduler::guard(const Rows& rows, const std::vector<RunResult>& results) {
  constexpr size_t kSmallGroup = 3;
  for (size_t index = 0; comparison_.schedule == Schedule::kLockstep && index < rows.size(); ++index) {
    const auto trouble = trouble_in_lockstep(*rows[index], results[index]);
    if (!trouble) continue;
    fall_back(*trouble);
    // Fewer neighbours make the stops shorter.
    if (trouble->kind == ScheduleReason::kBentByStops && rows.size() > 2) {
      comparison_.schedule = Schedule::kLockstep;
      largest_group_ = rows.size() > kSmallGroup + 2 ? kSmallGroup : 1;
    }
    return false;
  }
  return true;
}

}  // namespace allocswap
