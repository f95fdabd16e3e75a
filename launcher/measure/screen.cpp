#include "launcher/measure/screen.h"

#include <algorithm>

#include "launcher/measure/limits.h"
#include "launcher/measure/plan.h"
#include "launcher/measure/rest.h"

namespace allocswap {
namespace {

using namespace parameters;

// Those that could plausibly be ahead of the leader, the most hopeful first.
std::vector<Spec> challengers(const Comparison& comparison, const Standings& standings,
                              const Candidates& candidates, double runs_left) {
  const double errors =
      std::clamp(kPlausibleErrors + runs_left / kRunsForAnotherError, kFewestErrorsOfHope, kMostErrorsOfHope);
  const auto hope_against = [&](const Spec& spec, const Spec& rival) {
    const Gap gap = standings.net_gap(spec, rival);
    return gap.gain + errors * gap.error;
  };
  std::vector<Spec> specs;
  if (comparison.is_search && runs_left >= kRunsForNewcomers)
    specs = candidates.neighbours(comparison, standings);
  std::erase_if(specs, [&](const Spec& spec) { return comparison.is_tried(spec); });
  for (const Row& row : comparison.rows) {
    if (row.is_choice() && standings.rounds_of(row.variant.spec) < kMostRoundsOfARow &&
        !shown_objection(row, comparison) && standings.room_to_slow_down(row).at_best() >= 0)
      specs.push_back(row.variant.spec);
  }
  // While huge pages are in doubt, so is every spec on the other side. Only the best of them should play.
  std::map<bool, const Spec*> best_by_pages;
  for (const Row* row : standings.contenders())
    best_by_pages.emplace(comparison.huge_pages.differ_for(row->variant.spec), &row->variant.spec);
  std::multimap<double, Spec, std::greater<>> by_hope;
  for (const Spec& spec : specs) {
    double hope = standings.contenders().empty() ? 1 : hope_against(spec, standings.leader().variant.spec);
    const auto rival = best_by_pages.find(comparison.huge_pages.differ_for(spec));
    if (rival != best_by_pages.end() && rival->second->text() != spec.text())
      hope = std::min(hope, hope_against(spec, *rival->second));
    if (hope > comparison.goal.tolerance()) by_hope.emplace(hope, spec);
  }
  specs.clear();
  for (const auto& [hope, spec] : by_hope) specs.push_back(spec);
  return specs;
}

// Those to play beside the leader. Some may have no row yet.
std::vector<Spec> pick_specs(const Comparison& comparison, const Standings& standings,
                             const Candidates& candidates, double runs_left) {
  std::vector<Spec> wanted = comparison.openings;
  const bool is_first_round = comparison.rounds == 0;
  const auto size = static_cast<double>(wanted.size() + 1);
  // A row of the table needs two rounds for an interval.
  const bool all_play =
      !comparison.is_search &&
      (is_first_round || (comparison.rounds == 1 && runs_left >= kRunsForSecondLook * size));
  std::erase_if(wanted, [&](const Spec& spec) { return !all_play && comparison.is_tried(spec); });
  for (Spec& spec :
       is_first_round ? std::vector<Spec>() : challengers(comparison, standings, candidates, runs_left))
    wanted.push_back(std::move(spec));
  const double places = all_play                      ? size
                        : comparison.traits.seats > 0 ? static_cast<double>(comparison.traits.seats)
                        : is_first_round ? std::clamp(kShareForOpenings * runs_left, 1.0, kMostOpenings)
                                         : std::clamp(runs_left / kRoundsToComeInTheScreen,
                                                      kFewestChallengers, kMostChallengers);
  std::vector<Spec> picked;
  Strings names{standings.leader().variant.name};
  const auto pick = [&](const Spec& spec) {
    const Row* row = comparison.find_row(spec);
    if (contains(names, spec.text()) || (row != nullptr && row->is_disqualified())) return;
    names.push_back(picked.emplace_back(spec).text());
  };
  for (const Spec& spec : wanted) {
    if (picked.size() < static_cast<size_t>(places)) pick(spec);
  }
  if (standings.room_to_slow_down(standings.leader()).at_worst() < 0 &&
      standings.rounds_of(Spec{}) < kMostRoundsOfARow)
    pick(Spec{});
  return picked;
}

ScreenEnded end_of_screen(const Comparison& comparison, const Standings& standings,
                          const Candidates& candidates) {
  VariantIds table;
  if (comparison.is_search) {
    if (!comparison.is_baseline(standings.leader())) table.push_back(standings.leader().id);
    for (const Row* row : candidates.alternatives(comparison, standings)) table.push_back(row->id);
    return {table};
  }
  for (const Spec& spec : comparison.openings) table.push_back(comparison.find_row(spec)->id);
  for (const Row& row : comparison.rows) {
    if (row.variant.is_other_command) table.push_back(row.id);
  }
  return {table};
}

}  // namespace

// A search need not spend a run on stock in each round. A table must, for its ratios.
Step next_in_screen(const Comparison& comparison, const Candidates& candidates, const Costs& costs) {
  const Standings standings = rank(comparison);
  if (!comparison.is_search && comparison.method.runs > 0)
    return end_of_screen(comparison, standings, candidates);
  const Row &leader = standings.leader(), &reference = comparison.is_search ? leader : comparison.baseline();
  const double seconds = costs.time_left() - time_to_keep_for_duel(comparison, standings, costs);
  // A search must soon know which side of huge pages is worth its time.
  if (comparison.is_search && comparison.rounds > 1) {
    for (const Row& row : comparison.rows) {
      const bool is_first =
          comparison.rested_rounds == row.rested_runs.size() && (&row == &leader || !row.rested_runs.empty());
      const double rests =
          is_first && !row.is_disqualified() ? cost_of_rests_owed(row, comparison, costs) : 0;
      if (rests > 0 && rests < seconds / 2) return Play{Round::kRested, &comparison.baseline(), {&row}};
    }
  }
  Rows rows;
  Enter newcomers;
  if (&leader != &reference) rows.push_back(&leader);
  for (const Spec& spec : pick_specs(comparison, standings, candidates, seconds / costs.cost_of(leader))) {
    const Row* row = comparison.find_row(spec);
    if (row == nullptr) newcomers.specs.push_back(spec);
    if (row != &reference) rows.push_back(row);
  }
  if (!newcomers.specs.empty()) return newcomers;
  while (!rows.empty() && costs.cost_of_round(reference, rows) > seconds) rows.pop_back();
  // One spec against stock is a duel, whose rounds could count.
  if (rows.size() < (comparison.is_search ? 1 : 2)) return end_of_screen(comparison, standings, candidates);
  return Play{Round::kScreen, &reference, rows};
}

Candidates listed_candidates(const Comparison& comparison) {
  std::vector<Spec> specs;
  for (const Row& row : comparison.rows) {
    if (!comparison.is_baseline(row) && !row.variant.is_other_command) specs.push_back(row.variant.spec);
  }
  if (!comparison.chose_its_own_specs) return {specs};
  // The backends are listed from the least likely to win, and huge pages usually gain more than they cost, if
  // there is time to show that.
  const bool huge_pages_first =
      comparison.huge_pages.mode != "always" && (!comparison.plan || comparison.plan->has_room_for_rests);
  std::reverse(specs.begin(), specs.end());
  std::stable_partition(specs.begin(), specs.end(), [&](const Spec& spec) {
    return comparison.goal.aim == Knob::kMemory
               ? spec.retention == Spec::Retention::kLean || spec.trim_seconds
               : comparison.huge_pages.differ_for(spec) == huge_pages_first;
  });
  return {specs};
}

}  // namespace allocswap
