#include "launcher/measure/decide.h"

#include <algorithm>

#include "launcher/measure/duel.h"
#include "launcher/measure/screen.h"

namespace allocswap {
namespace {

void take_step(Log& log, Workload& workload, const Play& play) {
  const Comparison& comparison = log.comparison();
  for (size_t left = play.rounds, before = comparison.rounds; left > 0; --left, ++before) {
    workload.play(play.purpose, *play.reference, play.rows);
    // The count starts again if the schedule has changed.
    if (comparison.rounds <= before ||
        workload.cost_of_round(*play.reference, play.rows) > workload.time_left())
      return;
  }
}

void take_step(Log& log, Workload& workload, const Enter& newcomers) {
  const double expected_seconds = rank(log.comparison()).leader().expected_seconds;
  for (const Spec& spec : newcomers.specs) enter(log, workload, spec, expected_seconds);
}

void take_step(Log& log, Workload& workload, const ScreenEnded& end) {
  log.append(end);
  if (log.comparison().is_search && !end.table.empty())
    workload.admit_finalist(log.comparison().rows[end.table[0]]);
}

void take_step(Log& log, Workload& /*workload*/, const Event& decision) { log.append(decision); }

void warm_up(const Comparison& comparison, Workload& workload, const Rows& rows) {
  const Method& method = comparison.method;
  for (size_t round = 0; round < method.warmup && !comparison.traits.is_timed_warm; ++round) {
    if (method.runs == 0 &&
        workload.cost_of_round(comparison.baseline(), rows) > workload.time_left() - method.budget / 2)
      break;
    workload.play(Round::kWarmUp, comparison.baseline(), rows);
  }
}

}  // namespace

std::optional<Step> next_step(const Comparison& comparison, const Candidates& candidates,
                              const Costs& costs) {
  if (comparison.stage == Comparison::kScreen) return next_in_screen(comparison, candidates, costs);
  const Row& stock = comparison.baseline();
  if (comparison.method.runs > 0) {
    if (comparison.rounds >= comparison.earlier_rounds + comparison.method.runs)
      return next_after_fixed_rounds(comparison, costs);
    return Play{Round::kFixed, &stock, comparison.open_rows()};
  }
  if (std::any_of(comparison.table.begin(), comparison.table.end(),
                  [&](VariantId id) { return !comparison.rows[id].is_disqualified(); }))
    return next_in_duel(comparison, costs);
  // With no rival left, the report still needs stock's own figures.
  if (comparison.rounds >= 2 || costs.time_left() <= costs.cost_of(stock)) return std::nullopt;
  return Play{Round::kFixed, &stock, {}};
}

const Row& enter(Log& log, Workload& workload, const Spec& spec, double expected_seconds) {
  const Comparison& comparison = log.comparison();
  log.append(Entered{{spec.text(), comparison.baseline().variant.command, spec}, expected_seconds});
  workload.admit(comparison.rows.back());
  return comparison.rows.back();
}

void decide(Log& log, Workload& workload, const std::function<Candidates()>& find_candidates,
            const std::vector<Event>* earlier) {
  const Comparison& comparison = log.comparison();
  workload.plan();
  if (comparison.plan->seconds == 0) return;
  workload.study();
  Rows rows;
  for (size_t index = 1; index < comparison.rows.size(); ++index)
    workload.admit(*rows.emplace_back(&comparison.rows[index]));
  warm_up(comparison, workload, rows);
  const Candidates candidates = find_candidates();
  log.append(ScreenBegan{candidates.openings});
  if (earlier != nullptr) workload.resume(*earlier);
  while (const std::optional<Step> step = next_step(comparison, candidates, workload))
    std::visit([&](const auto& each) { take_step(log, workload, each); }, *step);
}

}  // namespace allocswap
