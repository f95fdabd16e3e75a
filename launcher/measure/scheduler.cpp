#include "launcher/measure/scheduler.h"

#include <algorithm>

#include "launcher/measure/serving.h"
#include "profiler/analysis/costs.h"
#include "support/error.h"

namespace allocswap {
namespace {

// A run needs a few slices to share the others' noise.
constexpr double kShortestRun = 0.03;
// A lone run, and two rounds in place of those that are thrown away.
constexpr double kRunsToStartAgain = 5;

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

// A program that watches the clock ends on time, however little of that time it was given.
bool did_less(double seconds, double seconds_alone) { return seconds < 0.7 * seconds_alone; }
bool ended_on_time(const RunResult& run, const RunResult& lone) {
  return run.span_seconds < 1.25 * lone.seconds;
}

}  // namespace

bool Scheduler::needs_trace(const RunResult& plain) const {
  return comparison_.method.schedule == Schedule::kAuto && !comparison_.is_server &&
         !objection_to_lockstep(plain, nullptr) &&
         (!comparison_.baseline().lone || comparison_.schedule == Schedule::kLockstep);
}

void Scheduler::admit(const Row& row, const RunResult& plain, const RunResult& traced) {
  const bool is_first = comparison_.is_baseline(row);
  if (!is_first && comparison_.schedule != Schedule::kLockstep) return;
  auto objection = objection_to_lockstep(plain, &traced);
  if (!objection && comparison_.method.schedule == Schedule::kAuto && checker_.failure_of(row, traced))
    objection = {ScheduleReason::kFailsWhenTraced};
  if (objection) {
    if (!is_first) objection->variant = row.variant.name;
    fall_back(*objection);
  } else {
    comparison_.schedule = Schedule::kLockstep;
    comparison_.schedule_reason = {comparison_.method.schedule != Schedule::kAuto ? ScheduleReason::kAsked
                                   : comparison_.is_server ? ScheduleReason::kServersFit
                                                           : ScheduleReason::kSafe};
  }
}

void Scheduler::admit_finalist(const Row& row) {
  if (comparison_.schedule == Schedule::kLockstep && row.variant.spec.depends_on_timers())
    fall_back({ScheduleReason::kPurgeTimers, row.variant.name});
}

std::optional<ScheduleReason> Scheduler::objection_to_lockstep(const RunResult& plain,
                                                               const RunResult* traced) const {
  const Method& method = comparison_.method;
  if (comparison_.is_server && !method.server.side_by_side) return {{ScheduleReason::kServer}};
  if (comparison_.is_soak()) return {{ScheduleReason::kSoak}};
  if (comparison_.goal.aim == Knob::kMemory) return {{ScheduleReason::kMemoryGoal}};
  if (comparison_.is_server ? needs_whole_loads(comparison_)
                            : comparison_.metrics[0].unit == RunMetric::kPrinted)
    return {{ScheduleReason::kPrintedMetric}};
  if (method.schedule == Schedule::kSequential) return {{ScheduleReason::kAsked}};
  if (method.schedule == Schedule::kLockstep) return std::nullopt;
  if (method.has_prepare && !comparison_.is_server) return {{ScheduleReason::kPrepare}};
  if (plain.seconds < kShortestRun) return {{ScheduleReason::kTooShort}};
  if (comparison_.is_server) return std::nullopt;
  for (const RunResult* run : {&plain, traced}) {
    if (run != nullptr && run->side_effect) return {{ScheduleReason::kSideEffect, "", *run->side_effect}};
  }
  // One thread under a quota of one processor is never held back.
  const double quota = runner_.executor.processors_allowed();
  if (busy_share(plain) > 0.9 * quota && (quota < 1 || plain.most_threads > 1))
    return {{ScheduleReason::kQuota}};
  // The first run may have waited for a cold disk.
  const bool next_run_may_tell = plain.read_from_disk && (traced == nullptr || is_cpu_bound(*traced));
  if (!is_cpu_bound(plain) && !next_run_may_tell) return {{ScheduleReason::kWaits}};
  return std::nullopt;
}

void Scheduler::fall_back(ScheduleReason reason) {
  comparison_.schedule = Schedule::kSequential;
  comparison_.schedule_reason = std::move(reason);
  comparison_.forget_runs();
}

std::vector<Rows> Scheduler::make_groups(const Row& reference, const Rows& rows) const {
  constexpr double kGrowthOfUnknownRow = 1.5;
  if (comparison_.schedule != Schedule::kLockstep && !comparison_.is_side_by_side()) return {rows};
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

bool Scheduler::ends_by_clock(Row& row, const RunResult& result, const Rows& round) {
  if (!row.lone || row.runs.size() > 1 || result.span_seconds == 0) return false;
  const auto does_more = [&](const RunResult& lone) {
    return did_less(result.use.cpu_seconds(), lone.use.cpu_seconds());
  };
  if (row.runs.empty() && does_more(*row.lone) && ended_on_time(result, *row.lone)) return true;
  // Work that comes before its clock starts makes it end late. And a lone run in a crowded moment does as
  // little, but takes longer. A fresh lone run settles both, with a second chance in the second round.
  if ((!does_more(*row.lone) && !did_less(result.seconds, row.lone->seconds)) ||
      !does_more(row.lone.emplace(runner_.run_alone(row))))
    return false;
  // A shared processor can be half as fast again for the length of a round, so it must happen twice.
  const RunResult again =
      runner_.run_together(round)[std::find(round.begin(), round.end(), &row) - round.begin()];
  return did_less(again.use.cpu_seconds(), row.lone->use.cpu_seconds());
}

std::optional<ScheduleReason> Scheduler::trouble_in_lockstep(Row& row, const RunResult& result,
                                                             const Rows& round) {
  const std::string name = comparison_.is_baseline(row) ? "" : row.variant.name;
  if (result.side_effect) return {{ScheduleReason::kSideEffect, name, *result.side_effect}};
  // A hang is too costly to see twice, and the traced run has ruled out a shared lock.
  if (result.failure && comparison_.method.schedule == Schedule::kAuto) return std::nullopt;
  if (checker_.is_suspect(row, result) && checker_.accept(row, runner_.run_alone(row)) &&
      checker_.is_suspect(row, result))
    return {{ScheduleReason::kFailsInLockstep, name}};
  if (row.is_disqualified()) return std::nullopt;
  if (ends_by_clock(row, result, round)) return {{ScheduleReason::kEndsByClock, name}};
  // It takes two rounds, and a fresh lone run, to rule out chance. A row that faults each page in only once
  // needs no lone run.
  RunResult yardstick = row.lone.value_or(*comparison_.baseline().lone);
  if (!row.lone)
    yardstick.use.minor_faults = kPeakMemory.of(result) / static_cast<double>(processor::page_size());
  const auto both_are_bent = [&] { return is_bent(row.runs[0], yardstick) && is_bent(result, yardstick); };
  if (row.runs.size() != 1 || !both_are_bent() ||
      (comparison_.method.runs == 0 && runner_.time_left() < kRunsToStartAgain * runner_.cost_of(row)))
    return std::nullopt;
  yardstick = row.lone.emplace(runner_.run_alone(row));
  if (!both_are_bent()) return std::nullopt;
  return {{ScheduleReason::kBentByStops, name, {}, yardstick.use.faults(), result.use.faults()}};
}

// A server that dies is to blame. Its neighbours may be what keeps it from starting, and the slices what
// makes its load fail.
std::optional<ScheduleReason> Scheduler::trouble_side_by_side(Row& row, const RunResult& result) {
  const std::string name = comparison_.is_baseline(row) ? "" : row.variant.name;
  const bool is_sliced = comparison_.schedule == Schedule::kLockstep;
  if (const auto failure = checker_.failure_of(row, result)) {
    const bool did_not_start =
        failure->kind == RunFailure::kEndedBeforeReady || failure->kind == RunFailure::kNotReady;
    const bool load_failed = failure->kind == RunFailure::kLoadErrors ||
                             failure->kind == RunFailure::kLoadStatus ||
                             failure->kind == RunFailure::kNoRequests;
    if (!(did_not_start || (load_failed && is_sliced)) || !checker_.accept(row, runner_.run_alone(row)))
      return std::nullopt;
    if (comparison_.is_soak())
      fail("a server starts alone, but not beside the others; give each its own {port} and {dir}\n",
           result.log);
    return {{did_not_start ? ScheduleReason::kFailsBesideOthers : ScheduleReason::kFailsInLockstep, name}};
  }
  if (!is_sliced || !comparison_.is_baseline(row) || row.runs.size() > 1 ||
      comparison_.method.schedule != Schedule::kAuto)
    return std::nullopt;
  // A load that seems far quicker in slices either ends by the clock, or is served while it is paused.
  constexpr double kFarQuicker = 1.6;
  const RunResult& first = *comparison_.first_run;
  const auto rate = [](const RunResult& run) { return std::fmax(run.load.requests, 1) / run.seconds; };
  // The machine may have been slow at first, so a fresh lone run has the last word.
  if (rate(result) < kFarQuicker * std::max(rate(first), rate(*row.lone)) ||
      rate(result) < kFarQuicker * rate(runner_.run_alone(row)))
    return std::nullopt;
  const bool load_ends_by_clock = first.load.tool.empty() && ended_on_time(result, first) &&
                                  did_less(result.cpu_seconds_under_load, first.cpu_seconds_under_load);
  return {{load_ends_by_clock ? ScheduleReason::kEndsByClock : ScheduleReason::kServesWhilePaused}};
}

bool Scheduler::guard(const Rows& rows, const std::vector<RunResult>& results) {
  constexpr size_t kSmallGroup = 3;
  const bool are_together = comparison_.schedule == Schedule::kLockstep || comparison_.is_side_by_side();
  for (size_t index = 0; are_together && index < rows.size(); ++index) {
    const auto trouble = comparison_.is_server ? trouble_side_by_side(*rows[index], results[index])
                                               : trouble_in_lockstep(*rows[index], results[index], rows);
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
