#include "launcher/measure/rounds.h"

#include <algorithm>

namespace allocswap {

void Rounds::run_baseline_once() {
  const RunResult result = runner.run_alone(comparison_.baseline());
  checker_.accept(comparison_.rows[0], result);
  comparison_.first_run = result;
  comparison_.rows[0].expected_seconds = result.seconds;
}

void Rounds::study_baseline() {
  scheduler_.choose();
  // This is also the baseline's second run, which shows whether its output varies by itself.
  vet(comparison_.rows[0]);
}

void Rounds::vet(Row& row) {
  if (row.is_disqualified() || row.lone) return;
  if (!row.variant.spec.changes_nothing()) row.obstacle = runner.executor.known_obstacle(row.variant);
  if (row.obstacle) return;
  const RunResult result =
      runner.run_alone(row, row.variant.is_other_command ? Watch::kNothing : Watch::kCalls);
  // Only the deployed form may be blamed, and the counted one is not that.
  const bool try_again = checker_.is_suspect(row, result) && !row.variant.is_other_command && !result.failure;
  if (!checker_.accept(row, try_again ? runner.run_alone(row) : result) || (row.obstacle = result.obstacle))
    return;
  row.lone = result;
  if (row.expected_seconds == 0) row.expected_seconds = result.seconds;
  scheduler_.admit(row);
}

void Rounds::warm_up(const Rows& rows) {
  is_warming_up_ = true;
  for (size_t round = 0; round < comparison_.method.warmup; ++round) play(comparison_.rows[0], rows);
  is_warming_up_ = false;
}

double Rounds::cost_of_round(const Row& reference, const Rows& rows) const {
  double seconds = runner.cost_of(reference) *
                   static_cast<double>(std::max<size_t>(scheduler_.make_groups(reference, rows).size(), 1));
  for (const Row* row : rows) seconds += runner.cost_of(*row);
  return seconds;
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
  if (!is_warming_up_) ++comparison_.rounds;
}

// False if the schedule changed, and the round must be played again.
bool Rounds::play_group(Row& reference, Rows group) {
  constexpr ptrdiff_t kRecentRuns = 5;
  const size_t place = random_() % (group.size() + 1);
  group.insert(group.begin() + static_cast<ptrdiff_t>(place), &reference);
  const std::vector<RunResult> results = runner.run_together(group);
  if (!scheduler_.guard(group, results)) return false;
  if (!checker_.accept(reference, results[place])) return true;
  for (size_t index = 0; index < group.size(); ++index) checker_.accept(*group[index], results[index]);
  for (size_t index = 0; index < group.size(); ++index) {
    Row& row = *group[index];
    if (row.is_disqualified() || is_warming_up_) continue;
    row.runs.emplace_back(results[index]).log.clear();
    if (index != place) row.partners.emplace_back(results[place]).log.clear();
    const std::vector<double> times = row.values(kTime);
    row.expected_seconds = median({times.end() - std::min(std::ssize(times), kRecentRuns), times.end()});
  }
  return true;
}

}  // namespace allocswap
