#include "launcher/measure/runner.h"

#include <algorithm>

#include "launcher/measure/serving.h"

namespace allocswap {

Entrant Runner::entrant(const Row& row) const {
  // Without --timeout, a backend that takes many times the baseline's time has hung.
  constexpr double kHungFactor = 10, kHungSlack = 5;
  const double expected =
      row.expected_seconds > 0 ? row.expected_seconds : comparison_.baseline().expected_seconds;
  double limit = comparison_.method.timeout;
  if (std::isinf(limit) && !row.variant.is_other_command && !comparison_.is_baseline(row)) {
    limit = kHungFactor * comparison_.first_run->seconds + kHungSlack;
    // A newcomer that hangs must not take all the time that is left.
    if (comparison_.method.runs == 0 && !row.proof)
      limit = std::min(limit, std::max(time_left() / 2, 3 * expected + 1));
  }
  return {&row.variant, expected, limit};
}

double Runner::load_seconds(const Row& row) const {
  return comparison_.load_has_fixed_length ? comparison_.first_run->seconds : entrant(row).expected_seconds;
}

double Runner::cost_of_lone_run(const Row& row) const {
  return std::max(stretch_, 1.0) * (load_seconds(row) + overhead_);
}

Runner::Cost Runner::split_cost(const Row& row) const {
  const ServerMethod& method = comparison_.method.server;
  if (!method.side_by_side) return {cost_of_lone_run(row), 0};
  const LoadPlan plan = plan_loads(comparison_);
  const double loads = plan.soak > 0 ? plan.soak + load_seconds(row) / 2
                                     : static_cast<double>(plan.warmups + plan.loads) * load_seconds(row);
  const bool is_shared = plan.soak > 0 || (plan.slice > 0 && comparison_.load_has_fixed_length);
  const double shared = comparison_.is_side_by_side() ? method.idle + (is_shared ? loads : 0) : 0;
  return {stretch_ * std::max(overhead_ + loads - shared, 0.0), stretch_ * shared};
}

double Runner::cost_of(const Row& row) const {
  const Cost cost = split_cost(row);
  return cost.own + cost.shared / (comparison_.is_soak() ? kServersInASoak : 2);
}

double Runner::cost_of_round(const Row& reference, const Rows& rows, size_t groups) const {
  const Cost cost = split_cost(reference);
  double seconds = (cost.own + cost.shared) * static_cast<double>(groups);
  for (const Row* row : rows) seconds += split_cost(*row).own;
  return seconds;
}

double Runner::time_left() const {
  return comparison_.method.budget - elapsed() -
         static_cast<double>(comparison_.method.runs_afterwards) * cost_of_lone_run(comparison_.baseline());
}

void Runner::show_progress(const Row* lone) const {
  if (on_progress_) on_progress_(*this, lone);
}

RunResult Runner::run_alone(const Row& row, Watch watch) {
  show_progress(&row);
  return executor.until_not_suspended([&] {
    const double before = executor.clock();
    executor.begin_round();
    RunResult result = executor.run_alone(entrant(row), watch);
    if (!watch.calls && !watch.side_effects)
      overhead_ = std::max(executor.clock() - before - result.seconds, 0.0);
    return result;
  });
}

// Slices distort latency, so a small part of the time goes to whole loads.
std::vector<RunResult> Runner::run_servers(const Rows& rows, const std::vector<Entrant>& entrants) {
  constexpr double kAtFirstForLatency = 0.09, kLaterForLatency = 0.06, kLeastStretch = 0.7;
  const Method& method = comparison_.method;
  const double before = executor.clock();
  const double expected = cost_of_round(*rows[0], {rows.begin() + 1, rows.end()}, 1);
  double whole = 0;
  for (const Row* row : rows) whole += load_seconds(*row);
  LoadPlan plan = plan_loads(comparison_);
  plan.adds_whole_load =
      plan.slice > 0 && plan.soak == 0 && comparison_.first_run->load.mean_latency > 0 &&
      (method.runs > 0 || expected + whole < time_left()) &&
      spent_on_latency_ + whole <= kAtFirstForLatency * method.budget + kLaterForLatency * elapsed();
  if (!plan.adds_whole_load) whole = 0;
  spent_on_latency_ += whole;
  const auto stock = std::find(rows.begin(), rows.end(), &comparison_.baseline());
  plan.reference = static_cast<size_t>(stock - rows.begin());
  const auto on_soak = [&] { show_progress(); };
  std::vector<RunResult> results;
  if (comparison_.is_side_by_side()) results = executor.run_side_by_side(entrants, plan, on_soak);
  while (results.size() < entrants.size())
    results.push_back(executor.run_side_by_side({entrants[results.size()]}, plan, on_soak)[0]);
  stretch_ = std::max(stretch_ * (executor.clock() - before - whole) / expected, kLeastStretch);
  return results;
}

std::vector<RunResult> Runner::run_together(const Rows& rows) {
  show_progress();
  constexpr size_t kLooksForHugePages = 3;
  // Looking costs a little, so all of a round are looked at, or none.
  const bool wants_proof = std::any_of(rows.begin(), rows.end(), [](const Row* row) {
    return !row->proof || (!row->proof->use.huge_page_share && row->runs.size() < kLooksForHugePages);
  });
  std::vector<Entrant> entrants;
  for (const Row* row : rows) entrants.emplace_back(entrant(*row)).wants_proof = wants_proof;
  return executor.until_not_suspended([&] {
    const double before = executor.clock();
    executor.begin_round();
    if (comparison_.method.server.side_by_side) return run_servers(rows, entrants);
    std::vector<RunResult> results;
    if (comparison_.schedule == Schedule::kLockstep) results = executor.run_in_lockstep(entrants);
    while (results.size() < entrants.size())
      results.push_back(executor.run_alone(entrants[results.size()], {}));
    double own_seconds = 0;
    for (const RunResult& result : results) own_seconds += result.seconds + overhead_;
    stretch_ = std::max((executor.clock() - before) / own_seconds, 1.0);
    return results;
  });
}

}  // namespace allocswap
