#include "launcher/workload/side_by_side.h"

#include <algorithm>

#include "launcher/measure/fixed_length.h"
#include "launcher/measure/limits.h"

namespace allocswap {

using namespace parameters;

// The whole life of a server that gets several loads is no unit of work.
SideBySideWorkload::SideBySideWorkload(const WorkloadMeans& means, bool excuses_few_errors)
    : ServerWorkload(means, excuses_few_errors) {
  std::erase_if(metrics_, [](const RunMetric& metric) { return metric.name == kCpuTime.name; });
}

Traits SideBySideWorkload::traits() const {
  Traits traits = ServerWorkload::traits();
  traits.is_timed_warm = true;
  traits.rows_share_time = traits.has_fixed_length && comparison_.schedule == Schedule::kLockstep;
  traits.server = {plan_loads(), request_.idle, true, are_together()};
  return traits;
}

// A paused load would pay for all that its server's timers do in the meantime.
void SideBySideWorkload::admit(const Row& row) {
  ServerWorkload::admit(row);
  if (!comparison_.is_search) admit_finalist(row);
}

ScheduleChanged SideBySideWorkload::choose_schedule(const Row& row, const RunResult& plain,
                                                    const RunResult* traced) const {
  if (comparison_.goal.aim == Knob::kMemory) return {{ScheduleReason::kMemoryGoal}};
  if (needs_whole_loads()) return {{ScheduleReason::kPrintedMetric}};
  if (comparison_.method.schedule != Schedule::kAuto)
    return {{ScheduleReason::kAsked}, comparison_.method.schedule};
  if (plain.seconds < kShortestForLockstep) return {blame(ScheduleReason::kTooShort, row)};
  if (checker_.failure_of(row, *traced)) return {blame(ScheduleReason::kFailsWhenTraced, row)};
  return {{ScheduleReason::kServersFit}, Schedule::kLockstep};
}

bool SideBySideWorkload::are_together() const {
  const ScheduleReason::Kind reason = comparison_.schedule_reason.kind;
  return reason != ScheduleReason::kNoRoom && reason != ScheduleReason::kFailsBesideOthers;
}

double SideBySideWorkload::length_of_slice(double longest) const {
  if (request_.slice > 0) return request_.slice;
  return std::fmin(std::fmax(kShortestSlice, kRequestsInASlice * comparison_.first_run->load.mean_latency),
                   longest);
}

LoadPlan SideBySideWorkload::plan_loads() const {
  const Method& method = comparison_.method;
  LoadPlan plan{.warmups = method.warmup};
  if (comparison_.schedule == Schedule::kLockstep) plan.slice = length_of_slice(kLongestSlice);
  if (!comparison_.plan || method.runs > 0) return plan;
  const RunResult& first = *comparison_.first_run;
  const double share = method.budget / (comparison_.is_search ? kStartsInASearch : kStartsInATable);
  const double setup = comparison_.plan->seconds_per_run - first.seconds - request_.idle / 2;
  const double load =
      first.seconds / (plan.slice > 0 && has_fixed_length(comparison_) ? kServersSharingALoad : 1);
  plan.loads = static_cast<size_t>(
      std::clamp(std::max(share - setup, std::min(setup, 2 * share - setup)) / load, 1.0, kMostLoads));
  if (plan.warmups == 0 && plan.loads >= kLoadsForAWarmUp) {
    ++plan.warmups;
    --plan.loads;
  }
  return plan;
}

SideBySideWorkload::Cost SideBySideWorkload::split_cost(const Row& row) const {
  const LoadPlan& plan = comparison_.traits.server->loads;
  const double each = runner_.expected_seconds(row);
  const double loads =
      plan.soak > 0 ? plan.soak + each / 2 : static_cast<double>(plan.warmups + plan.loads) * each;
  const double shared =
      are_together() ? request_.idle + (plan.soak > 0 || comparison_.traits.rows_share_time ? loads : 0) : 0;
  return {runner_.stretch * std::max(runner_.overhead() + loads - shared, 0.0), runner_.stretch * shared};
}

double SideBySideWorkload::cost_of(const Row& row) const {
  const Cost cost = split_cost(row);
  return cost.own + cost.shared / static_cast<double>(std::max<size_t>(comparison_.traits.seats, 2));
}

double SideBySideWorkload::cost_in_groups(const Row& reference, const Rows& rows, size_t groups) const {
  const Cost cost = split_cost(reference);
  double seconds = (cost.own + cost.shared) * static_cast<double>(groups);
  for (const Row* row : rows) seconds += split_cost(*row).own;
  return seconds;
}

// With no room for two, each server has that time to itself.
double SideBySideWorkload::cost_of_round(const Row& reference, const Rows& rows) const {
  const size_t groups = make_groups(reference, rows).size();
  return cost_in_groups(reference, rows, groups > 0 ? groups : rows.size() + 1);
}

// Slices distort latency, so a small part of the time goes to whole loads, and more while a row's is in
// doubt.
size_t SideBySideWorkload::count_whole_loads(const Rows& rows, double seconds_each,
                                             double seconds_of_round) const {
  const Method& method = comparison_.method;
  const LoadPlan& plan = comparison_.traits.server->loads;
  if (plan.slice == 0 || find_metric(metrics_, kLatencyName) == nullptr) return 0;
  if (plan.soak > 0)
    return static_cast<size_t>(
        std::clamp(kLaterForLatency * plan.soak / seconds_each, 1.0, kWholeLoadsOfASoak));
  if (method.runs == 0 && seconds_of_round + seconds_each >= time_left()) return 0;
  const bool is_in_doubt = std::any_of(
      rows.begin(), rows.end(), [&](const Row* row) { return latency_is_in_doubt(*row, comparison_); });
  const double allowed = kAtFirstForLatency * method.budget +
                         (is_in_doubt ? kMostForLatency : kLaterForLatency) * runner_.elapsed();
  return spent_on_latency_ + seconds_each <= allowed ? 1 : 0;
}

std::vector<RunResult> SideBySideWorkload::run_together(const Rows& rows, double rest) {
  return runner_.run_round(rows, rest, [&](const std::vector<Entrant>& entrants) {
    const double before = executor_.clock();
    const double expected = cost_in_groups(*rows[0], {rows.begin() + 1, rows.end()}, 1);
    double whole = 0;
    for (const Row* row : rows) whole += runner_.expected_seconds(*row);
    LoadPlan plan = comparison_.traits.server->loads;
    plan.whole_loads = count_whole_loads(rows, whole, expected);
    whole *= static_cast<double>(plan.whole_loads);
    spent_on_latency_ += whole;
    plan.reference =
        static_cast<size_t>(std::find(rows.begin(), rows.end(), &comparison_.baseline()) - rows.begin());
    const auto on_soak = [&] { runner_.show_progress(); };
    std::vector<RunResult> results;
    if (are_together()) results = executor_.run_side_by_side(entrants, plan, on_soak);
    while (results.size() < entrants.size())
      results.push_back(executor_.run_side_by_side({entrants[results.size()]}, plan, on_soak)[0]);
    runner_.stretch =
        std::max(runner_.stretch * (executor_.clock() - before - whole) / expected, kLeastStretch);
    return results;
  });
}

// A server that dies is to blame. Its neighbours may be what keeps it from starting, and the slices what
// makes its load fail.
std::optional<ScheduleChanged> SideBySideWorkload::find_trouble(const Row& row, const RunResult& run,
                                                                const Rows& /*round*/) {
  const bool is_sliced = comparison_.schedule == Schedule::kLockstep;
  if (const auto failure = checker_.failure_of(row, run)) {
    const bool did_not_start =
        failure->kind == RunFailure::kEndedBeforeReady || failure->kind == RunFailure::kNotReady;
    const bool load_failed = failure->kind == RunFailure::kLoadErrors ||
                             failure->kind == RunFailure::kLoadStatus ||
                             failure->kind == RunFailure::kNoRequests;
    if (!(did_not_start || (load_failed && is_sliced)) || !checker_.accept(row, runner_.run_alone(row)))
      return std::nullopt;
    return {{{did_not_start ? ScheduleReason::kFailsBesideOthers : ScheduleReason::kFailsInLockstep}}};
  }
  if (!is_sliced || !comparison_.is_baseline(row) || row.runs.size() > 1 ||
      comparison_.method.schedule != Schedule::kAuto)
    return std::nullopt;
  // A load that seems far quicker in slices either ends by the clock, or is served while it is paused.
  const RunResult& first = *comparison_.first_run;
  const auto rate = [](const RunResult& each) { return std::fmax(each.load.requests, 1) / each.seconds; };
  // The machine may have been slow at first, so a fresh lone run has the last word.
  if (rate(run) < kFarQuickerInSlices * std::max(rate(first), rate(*row.lone)) ||
      rate(run) < kFarQuickerInSlices * rate(runner_.run_alone(row)))
    return std::nullopt;
  const bool ends_by_clock = std::isnan(first.load.requests) && ended_on_time_with_less_work(run, first);
  return {{{ends_by_clock ? ScheduleReason::kEndsByClock : ScheduleReason::kServesWhilePaused}}};
}

std::unique_ptr<Workload> make_side_by_side(const WorkloadMeans& means) {
  return means.request.side_by_side ? std::make_unique<SideBySideWorkload>(means) : nullptr;
}

}  // namespace allocswap
