#include "launcher/workload/local_workload.h"

#include <algorithm>

#include "launcher/measure/plan.h"

namespace allocswap {

void LocalWorkload::publish_traits() {
  Traits found = traits();
  if (comparison_.first_run) found.own_backend = executor_.own_backend(comparison_.baseline().variant);
  log_.append(std::move(found));
}

void LocalWorkload::change_schedule(const ScheduleChanged& change) {
  log_.append(change);
  publish_traits();
}

Plan LocalWorkload::make_plan() const { return allocswap::make_plan(comparison_, *this); }

void LocalWorkload::plan() {
  const Row& baseline = comparison_.baseline();
  publish_traits();
  // Whoever asks for a warm-up expects the very first run to differ, so nothing is learnt from it.
  if (comparison_.method.warmup > 0) checker_.accept(baseline, runner_.run_alone(baseline));
  const RunResult first = runner_.run_alone(baseline);
  checker_.accept(baseline, first);
  log_.append(RanAlone{baseline.id, first});
  const bool must_keep_budget = comparison_.method.budget_was_given && comparison_.method.runs == 0;
  for (const Row& row : comparison_.rows) {
    if (row.variant.is_other_command &&
        (!must_keep_budget || time_left() >= runner_.cost_of_lone_run(baseline)))
      log_.append(RanAlone{row.id, runner_.run_alone(row)});
  }
  log_.append(make_plan());
}

std::optional<RunResult> LocalWorkload::count(const Row& row, bool trace) {
  const RunResult result = runner_.run_alone(row, {.calls = true, .side_effects = trace});
  // Only the deployed form may be blamed, and the counted one is not that.
  const bool try_again = checker_.is_suspect(row, result) && !result.failure;
  return checker_.accept(row, try_again ? runner_.run_alone(row) : result) ? std::optional(result)
                                                                           : std::nullopt;
}

// One run counts the calls, traces the side effects, and shows whether the command does the same twice.
void LocalWorkload::study() {
  const Row& baseline = comparison_.baseline();
  const RunResult& first = *comparison_.first_run;
  const RunResult second = *count(baseline, needs_trace(first));
  log_.append(RanAlone{baseline.id, second});
  log_.append(Proved{baseline.id, second});
  learn_from(first, second);
  change_schedule(choose_schedule(baseline, first, &second));
}

void LocalWorkload::admit(const Row& row) {
  if (!row.variant.is_other_command) {
    // What keeps the counting preload from the program keeps any other from it too.
    std::optional<Obstacle> obstacle = executor_.known_obstacle(row.variant);
    if (!obstacle) obstacle = comparison_.baseline().proof->obstacle;
    if (obstacle) log_.append(Disqualified{.variant = row.id, .obstacle = obstacle});
    return;
  }
  const RunResult plain = row.lone.value();
  if (!checker_.accept(row, plain)) return;
  log_.append(Proved{row.id, plain});
  if (comparison_.schedule != Schedule::kLockstep) return;
  const RunResult traced = needs_trace(plain) ? runner_.run_alone(row, {.side_effects = true}) : plain;
  if (const ScheduleChanged change = choose_schedule(row, plain, &traced);
      change.schedule != Schedule::kLockstep)
    change_schedule(change);
}

void LocalWorkload::admit_finalist(const Row& row) {
  if (comparison_.schedule == Schedule::kLockstep && row.variant.spec.depends_on_timers())
    change_schedule({blame(ScheduleReason::kPurgeTimers, row)});
}

// A counted run is spent only where the timed one was too short to look at, or did not show the library.
void LocalWorkload::prove(const Row& row, const RunResult& result) {
  const std::optional<RunResult> proof =
      result.served_by.empty() && !result.ended_by(MemoryHistory::kInterrupted) ? count(row, false) : result;
  if (proof) log_.append(Proved{row.id, *proof});
  if (proof && proof->obstacle) log_.append(Disqualified{.variant = row.id, .obstacle = proof->obstacle});
}

std::vector<Rows> LocalWorkload::make_groups(const Row& reference, const Rows& rows) const {
  if (!are_together()) return {rows};
  const auto memory_of = [&](const Row& row) {
    if (row.runs.empty() && !row.lone)
      return parameters::kGrowthOfUnknownRow * kPeakMemory.of(*comparison_.first_run);
    return kPeakMemory.of(row.runs.empty() ? *row.lone : row.runs.back());
  };
  const double room = executor_.memory_to_spare() - memory_of(reference);
  std::vector<Rows> groups(1);
  double taken = 0;
  for (const Row* row : rows) {
    if (memory_of(*row) > room) return {};
    if (taken + memory_of(*row) > room || groups.back().size() == comparison_.largest_group) {
      groups.emplace_back();
      taken = 0;
    }
    groups.back().push_back(row);
    taken += memory_of(*row);
  }
  return groups;
}

double LocalWorkload::cost_of_round(const Row& reference, const Rows& rows) const {
  double seconds =
      cost_of(reference) * static_cast<double>(std::max<size_t>(make_groups(reference, rows).size(), 1));
  for (const Row* row : rows) seconds += cost_of(*row);
  return seconds;
}

std::vector<RunResult> LocalWorkload::run_together(const Rows& rows) {
  return runner_.run_round(rows, [&](const std::vector<Entrant>& entrants) {
    const double before = executor_.clock();
    std::vector<RunResult> results;
    if (comparison_.schedule == Schedule::kLockstep) results = executor_.run_in_lockstep(entrants);
    while (results.size() < entrants.size())
      results.push_back(executor_.run_alone(entrants[results.size()], {}));
    double own_seconds = 0;
    for (const RunResult& result : results) own_seconds += result.seconds + runner_.overhead();
    runner_.stretch = std::max((executor_.clock() - before) / own_seconds, 1.0);
    return results;
  });
}

void LocalWorkload::play(Round::Purpose purpose, const Row& reference, Rows rows) {
  std::erase_if(rows, std::mem_fn(&Row::is_disqualified));
  std::shuffle(rows.begin(), rows.end(), random_);
  const std::vector<Rows> groups = make_groups(reference, rows);
  if (groups.empty()) return change_schedule({{ScheduleReason::kNoRoom}});
  for (size_t group = 0; group < groups.size(); ++group) {
    std::optional<std::vector<Sample>> samples = play_group(reference, groups[group]);
    if (!samples) return;
    log_.append(Round{runner_.elapsed(), purpose, std::move(*samples), group, groups.size()});
  }
  end_round();
}

std::optional<std::vector<Sample>> LocalWorkload::play_group(const Row& reference, Rows group) {
  const size_t place = random_() % (group.size() + 1);
  group.insert(group.begin() + static_cast<ptrdiff_t>(place), &reference);
  const std::vector<RunResult> results = run_together(group);
  const auto any_ended_by = [&](MemoryHistory::Ending ending) {
    return std::any_of(results.begin(), results.end(),
                       [&](const RunResult& run) { return run.ended_by(ending); });
  };
  // Part of a soak would only blur the whole ones.
  if (any_ended_by(MemoryHistory::kInterrupted) && comparison_.rounds > 0) throw_if_interrupted();
  for (size_t index = 0; are_together() && index < group.size(); ++index) {
    if (const auto change = find_trouble(*group[index], results[index], group))
      return change_schedule(*change), std::nullopt;
  }
  if (any_ended_by(MemoryHistory::kNotAllStarted)) return std::nullopt;
  std::vector<Sample> samples;
  if (!checker_.accept(reference, results[place])) return samples;
  for (size_t index = 0; index < group.size(); ++index) {
    const Row& row = *group[index];
    if (checker_.accept(row, results[index]) && !row.proof) prove(row, results[index]);
    if (!row.is_disqualified())
      samples.insert(index == place ? samples.begin() : samples.end(), {row.id, results[index]})
          ->run.log.clear();
  }
  return samples;
}

}  // namespace allocswap
