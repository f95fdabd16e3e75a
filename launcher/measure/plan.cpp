#include "launcher/measure/plan.h"

#include <algorithm>

#include "launcher/measure/rest.h"
#include "support/error.h"

namespace allocswap {
namespace {

using namespace parameters;

// Of the rows that play every round.
double cost_of_commands(const Comparison& comparison, const Costs& costs) {
  double seconds = 0;
  for (const Row& row : comparison.rows)
    seconds += row.variant.is_other_command || comparison.is_baseline(row) ? costs.cost_of(row) : 0;
  return seconds;
}

}  // namespace

// The least that is useful: the runs that study each command, a look at the likeliest specs, and a duel.
Plan make_plan(const Comparison& comparison, const Costs& costs) {
  const Method& method = comparison.method;
  const double each = costs.cost_of(comparison.baseline()), commands = cost_of_commands(comparison, costs);
  const auto specs =
      static_cast<double>(std::count_if(comparison.rows.begin() + 1, comparison.rows.end(),
                                        [](const Row& row) { return !row.variant.is_other_command; }));
  const double round = commands + std::min(specs, 1.0) * each;
  const double screen = specs > 1 ? (1 + std::min(specs, kLikeliestSpecs)) * each : 0;
  const double spoken_for = method.budget - costs.time_left();
  const double least =
      comparison.is_search ? kFewestRunsOfASearch * each : commands + screen + kFewestDuelRounds * round;
  const auto on_huge_pages = std::find_if(comparison.rows.begin(), comparison.rows.end(),
                                          [&](const Row& row) { return needs_rest(row, comparison); });
  const double rests =
      on_huge_pages != comparison.rows.end() ? cost_of_rests_owed(*on_huge_pages, comparison, costs) : 0;
  Plan plan{.seconds_per_run = each,
            .seconds_per_round = round,
            .least_useful_seconds = spoken_for + kSlackOfAPlan * least,
            .seconds = method.budget,
            .budget = method.budget,
            .runs = method.runs};
  if (method.runs > 0 && !comparison.is_search) {
    plan.seconds =
        spoken_for + commands + (commands + specs * each) * static_cast<double>(method.runs + method.warmup);
    const auto resting = std::count_if(comparison.rows.begin(), comparison.rows.end(),
                                       [&](const Row& row) { return needs_rest(row, comparison); });
    if (method.rest > 0)
      plan.seconds += static_cast<double>(std::max<size_t>(resting, 1) * method.runs) *
                      (round + resting_in_a_round(comparison));
  } else if (!method.budget_was_given && plan.least_useful_seconds > method.budget) {
    plan.budget = plan.seconds = plan.least_useful_seconds + rests;
    plan.raised_the_budget = true;
  } else if (comparison.is_search && least > method.budget) {
    fail("one run takes ", format_duration(each), ", so a budget of ", format_duration(method.budget),
         " is too small; give --budget ", format_fixed(std::ceil(3 * least), 0),
         "s or more, or use a shorter command");
  } else if (costs.time_left() < commands + round) {
    plan.seconds = 0;
  }
  plan.has_room_for_rests = rests == 0 || method.runs > 0 || plan.budget >= plan.least_useful_seconds + rests;
  return plan;
}

double time_to_keep_for_duel(const Comparison& comparison, const Standings& standings, const Costs& costs) {
  if (comparison.traits.seats > 0)
    return comparison.plan->seconds_per_round * static_cast<double>(comparison.method.runs);
  const Row& leader = standings.leader();
  const double round = costs.cost_of(leader) + cost_of_commands(comparison, costs),
               budget = comparison.method.budget;
  const double fewest =
      (kFewestDuelRounds + 0.2) * round;  // The fraction keeps a slow run from costing the last.
  const double least_share = comparison.is_search ? kLeastShareInASearch
                                                  : std::clamp(kRoundsForASmallGain * round / budget,
                                                               kLeastShareInATable, kShareForASmallGain);
  // Above all, each row should get one look.
  if (comparison.rounds == 0) {
    const double wanted = (comparison.is_search ? kLeastShareInASearch : kLeastShareInATable) * budget;
    return comparison.traits.rows_share_time ? std::min(wanted, 2 * round) : std::max(wanted, fewest);
  }
  double rounds = standings.rounds_to_confirm(leader);
  for (const Row* row : standings.contenders()) {
    if (standings.gain(*row) > standings.gain(leader) - kCloseRival)
      rounds = std::max(rounds, standings.rounds_to_confirm(*row));
  }
  const double most_share = comparison.is_search ? kMostShareInASearch : kMostShareInATable;
  const double rests = cost_of_rests_owed(leader, comparison, costs);
  return std::max(std::clamp((rounds + 2) * round + rests, least_share * budget, most_share * budget),
                  fewest + rests);
}

}  // namespace allocswap
