#include "launcher/workload/local_workload.h"

#include <algorithm>

#include "launcher/measure/plan.h"
#include "launcher/measure/rest.h"

namespace allocswap {

namespace {

// Thousands are kept, so what has been checked is left out.
RunResult figures_of(RunResult run) {
  run.log.clear();
  run.outputs.clear();
  for (RunResult& part : run.parts) part = figures_of(part);
  return run;
}

}  // namespace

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

bool LocalWorkload::accept_counted(const Row& row, const RunResult& result) {
  // Only the deployed form may be blamed, and the counted one is not that.
  const bool try_again = checker_.is_suspect(row, result) && !result.failure;
  return checker_.accept(row, try_again ? runner_.run_alone(row) : result);
}

// One run counts the calls, traces the side effects, and shows whether the command does the same twice.
void LocalWorkload::study() {
  const Row& baseline = comparison_.baseline();
  const RunResult& first = *comparison_.first_run;
  const bool traces = needs_trace(baseline, first);
  const RunResult traced = runner_.run_alone(baseline, {.calls = true, .side_effects = traces});
  // Tracing upsets a debugger, for one, and keeps a program from gaining privileges.
  const RunResult second =
      traces && checker_.failure_of(baseline, traced) ? runner_.run_alone(baseline, {.calls = true}) : traced;
  accept_counted(baseline, second);
  log_.append(RanAlone{baseline.id, second});
  log_.append(Proved{baseline.id, second});
  learn_from(first, second);
  change_schedule(choose_schedule(baseline, first, &traced));
}

// What is safe to run together was settled just now, and an earlier schedule can only narrow that.
void LocalWorkload::resume(const std::vector<Event>& earlier) {
  const ScheduleChanged present{comparison_.schedule_reason, comparison_.schedule, comparison_.largest_group};
  for (Event event : earlier) {
    if (const auto* change = std::get_if<ScheduleChanged>(&event)) {
      change_schedule(present.schedule == Schedule::kLockstep ? *change : present);
      continue;
    }
    if (auto* quirks = std::get_if<Quirks>(&event))
      quirks->varying_outputs.insert(comparison_.quirks.varying_outputs.begin(),
                                     comparison_.quirks.varying_outputs.end());
    // Only rounds that are not fixed teach the model, which ranks the rows where the method adapts.
    if (auto* round = std::get_if<Round>(&event); round != nullptr && round->purpose != Round::kRested)
      round->purpose = comparison_.method.runs > 0       ? Round::kFixed
                       : round->purpose == Round::kFixed ? Round::kDuel
                                                         : round->purpose;
    log_.append(std::move(event));
  }
  log_.append(Resumed{});
  end_round();
}

void LocalWorkload::admit(const Row& row) {
  if (!row.variant.is_other_command) {
    // What keeps the counting preload from the program keeps any other from it too.
    std::optional<Obstacle> obstacle = executor_.known_obstacle(row.variant);
    if (!obstacle) obstacle = comparison_.baseline().proof->obstacle;
    if (obstacle) return log_.append(Disqualified{.variant = row.id, .obstacle = obstacle});
    if (comparison_.turns_huge_pages_off() && row.variant.spec.huge_pages == true &&
        comparison_.find_row(comparison_.spec_in_effect(row)) != nullptr)
      log_.append(Disqualified{.variant = row.id, .has_no_effect = true});
    return;
  }
  const RunResult plain = row.lone.value();
  if (!checker_.accept(row, plain)) return;
  log_.append(Proved{row.id, plain});
  if (comparison_.schedule != Schedule::kLockstep) return;
  const RunResult traced = needs_trace(row, plain) ? runner_.run_alone(row, {.side_effects = true}) : plain;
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
  const bool is_unseen = result.served_by.empty() && !result.ended_by(MemoryHistory::kInterrupted);
  const RunResult proof = is_unseen ? runner_.run_alone(row, {.calls = true}) : result;
  if (is_unseen && !accept_counted(row, proof)) return;
  log_.append(Proved{row.id, proof});
  if (proof.obstacle) return log_.append(Disqualified{.variant = row.id, .obstacle = proof.obstacle});
  // Copies in lockstep write over each other, so only a lone run shows a row's own files.
  if (proof.outputs.size() < comparison_.baseline().proof->outputs.size() &&
      comparison_.traits.is_timed_whole)
    checker_.accept(row, runner_.run_alone(row));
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

std::vector<RunResult> LocalWorkload::run_together(const Rows& rows, double rest) {
  return runner_.run_round(rows, rest, [&](const std::vector<Entrant>& entrants) {
    const double before = executor_.clock();
    std::vector<RunResult> results;
    if (comparison_.schedule == Schedule::kLockstep) results = executor_.run_in_lockstep(entrants);
    while (results.size() < entrants.size())
      results.push_back(executor_.run_alone(entrants[results.size()], {}));
    double own_seconds = 0;
    for (const RunResult& result : results) own_seconds += result.seconds + runner_.overhead();
    if (rest == 0) runner_.stretch = std::max((executor_.clock() - before) / own_seconds, 1.0);
    return results;
  });
}

void LocalWorkload::play(Round::Purpose purpose, const Row& reference, Rows rows) {
  std::erase_if(rows, std::mem_fn(&Row::is_disqualified));
  std::shuffle(rows.begin(), rows.end(), random_);
  const std::vector<Rows> groups = make_groups(reference, rows);
  if (groups.empty()) return change_schedule({{ScheduleReason::kNoRoom}});
  for (size_t group = 0; group < groups.size(); ++group) {
    std::optional<std::vector<Sample>> samples =
        play_group(reference, groups[group], purpose == Round::kRested ? length_of_rest(comparison_) : 0);
    if (!samples) return;
    log_.append(Round{runner_.elapsed(), purpose, std::move(*samples), group, groups.size()});
  }
  end_round();
}

std::optional<std::vector<Sample>> LocalWorkload::play_group(const Row& reference, Rows group, double rest) {
  const size_t place = random_() % (group.size() + 1);
  group.insert(group.begin() + static_cast<ptrdiff_t>(place), &reference);
  const std::vector<RunResult> results = run_together(group, rest);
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
      samples.insert(index == place ? samples.begin() : samples.end(), {row.id, figures_of(results[index])});
  }
  return samples;
}

}  // namespace allocswap
