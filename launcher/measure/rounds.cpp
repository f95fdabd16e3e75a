#include "launcher/measure/rounds.h"

#include <algorithm>

#include "launcher/measure/pitfalls.h"
#include "launcher/measure/serving.h"

namespace allocswap {

void Rounds::run_each_command_once() {
  Row& baseline = comparison_.rows[0];
  // Whoever asks for a warm-up expects the very first run to differ, so nothing is learnt from it.
  if (comparison_.method.warmup > 0) checker_.accept(baseline, runner.run_alone(baseline));
  const RunResult result = runner.run_alone(baseline);
  checker_.accept(baseline, result);
  comparison_.first_run = result;
  comparison_.own_backend = runner.executor.own_backend(baseline.variant);
  baseline.expected_seconds = result.seconds;
  const bool must_keep_budget = comparison_.method.budget_was_given && comparison_.method.runs == 0;
  for (Row& row : comparison_.rows) {
    if (!row.variant.is_other_command ||
        (must_keep_budget && runner.time_left() < runner.cost_of_lone_run(baseline)))
      continue;
    row.expected_seconds = row.lone.emplace(runner.run_alone(row)).seconds;
  }
}

std::optional<RunResult> Rounds::count(Row& row, bool trace) {
  const RunResult result = runner.run_alone(row, {.calls = true, .side_effects = trace});
  // Only the deployed form may be blamed, and the counted one is not that.
  const bool try_again = checker_.is_suspect(row, result) && !result.failure;
  return checker_.accept(row, try_again ? runner.run_alone(row) : result) ? std::optional(result)
                                                                          : std::nullopt;
}

// One run counts the calls, traces the side effects, and shows whether the command does the same twice.
void Rounds::study_baseline() {
  Row& baseline = comparison_.rows[0];
  const RunResult& first = *comparison_.first_run;
  const RunResult second = *count(baseline, scheduler_.needs_trace(first));
  if (!comparison_.is_server && !checker_.failure_of(baseline, second) && skips_the_work(first, second))
    throw FirstRunDiffers{first.seconds, second.seconds};
  if (comparison_.is_server) choose_server_metrics(comparison_, first, second);
  scheduler_.admit(baseline, first, second);
  baseline.proof = baseline.lone = second;
  if (first.read_from_disk) baseline.expected_seconds = std::min(first.seconds, second.seconds);
}

void Rounds::admit(Row& row) {
  if (!row.variant.is_other_command) {
    // What keeps the counting preload from the program keeps any other from it too.
    row.obstacle = runner.executor.known_obstacle(row.variant);
    if (!row.obstacle) row.obstacle = comparison_.baseline().lone->obstacle;
    // A paused load would pay for all that its server's timers do in the meantime.
    if (comparison_.is_server && !comparison_.candidates_tried) scheduler_.admit_finalist(row);
    return;
  }
  const RunResult plain = row.lone.value();
  if (!checker_.accept(row, plain)) return;
  scheduler_.admit(row, plain,
                   scheduler_.needs_trace(plain) ? runner.run_alone(row, {.side_effects = true}) : plain);
  row.proof = plain;
}

// A counted run is spent only where the timed one was too short to look at, or did not show the library.
void Rounds::prove(Row& row, const RunResult& result) {
  if (row.proof) {
    if (!row.proof->use.huge_page_share) row.proof->use.huge_page_share = result.use.huge_page_share;
    return;
  }
  row.proof =
      result.served_by.empty() && !result.ended_by(MemoryHistory::kInterrupted) ? count(row, false) : result;
  if (row.proof) row.obstacle = row.proof->obstacle;
}

void Rounds::warm_up(const Rows& rows) {
  // There, each server warms up after its own start.
  if (comparison_.method.server.side_by_side) return;
  is_warming_up_ = true;
  for (size_t round = 0; round < comparison_.method.warmup; ++round) {
    if (comparison_.method.runs == 0 &&
        cost_of_round(comparison_.baseline(), rows) > runner.time_left() - comparison_.method.budget / 2)
      break;
    play(comparison_.rows[0], rows);
  }
  is_warming_up_ = false;
}

double Rounds::cost_of_round(const Row& reference, const Rows& rows) const {
  const size_t groups = scheduler_.make_groups(reference, rows).size();
  // With no room for two, each server has a soak of its own.
  return runner.cost_of_round(reference, rows,
                              groups > 0              ? groups
                              : comparison_.is_soak() ? rows.size() + 1
                                                      : 1);
}

void Rounds::play(Row& reference, Rows rows) {
  for (bool complete = false; !complete;) {
    std::erase_if(rows, std::mem_fn(&Row::is_disqualified));
    std::shuffle(rows.begin(), rows.end(), random_);
    const std::vector<Rows> groups = scheduler_.make_groups(reference, rows);
    if (groups.empty()) scheduler_.fall_back({ScheduleReason::kNoRoom});
    comparison_.groups = std::max(comparison_.groups, groups.size());
    complete = !groups.empty() && std::all_of(groups.begin(), groups.end(), [&](const Rows& group) {
      return play_group(reference, group);
    });
  }
  if (is_warming_up_) return;
  ++comparison_.rounds;
  if (comparison_.is_server) watch_load_length(comparison_);
}

// False if the schedule changed, and the round must be played again.
bool Rounds::play_group(Row& reference, Rows group) {
  constexpr ptrdiff_t kRecentRuns = 5;
  const size_t place = random_() % (group.size() + 1);
  group.insert(group.begin() + static_cast<ptrdiff_t>(place), &reference);
  const std::vector<RunResult> results = runner.run_together(group);
  for (size_t index = 0; index < group.size(); ++index) {
    const Variant& variant = group[index]->variant;
    if (!variant.is_other_command && !variant.spec.direct) comparison_.plt.add(results[index].plt);
  }
  const auto any_ended_by = [&](MemoryHistory::Ending ending) {
    return std::any_of(results.begin(), results.end(),
                       [&](const RunResult& run) { return run.ended_by(ending); });
  };
  // Part of a soak would only blur the whole ones.
  if (any_ended_by(MemoryHistory::kInterrupted) && comparison_.rounds > 0) throw_if_interrupted();
  if (!scheduler_.guard(group, results) || any_ended_by(MemoryHistory::kNotAllStarted)) return false;
  if (!checker_.accept(reference, results[place])) return true;
  for (size_t index = 0; index < group.size(); ++index) {
    if (checker_.accept(*group[index], results[index])) prove(*group[index], results[index]);
  }
  for (size_t index = 0; index < group.size(); ++index) {
    Row& row = *group[index];
    if (row.is_disqualified() || is_warming_up_) continue;
    row.runs.emplace_back(results[index]).log.clear();
    row.partners.emplace_back(results[place]).log.clear();
    const std::vector<double> times = row.values(kTime);
    row.expected_seconds = median({times.end() - std::min(std::ssize(times), kRecentRuns), times.end()});
  }
  return true;
}

}  // namespace allocswap
