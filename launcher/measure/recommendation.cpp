#include "launcher/measure/recommendation.h"

#include <algorithm>
#include <set>

#include "launcher/measure/fixed_length.h"
#include "launcher/measure/limits.h"
#include "launcher/measure/prices.h"
#include "launcher/measure/rest.h"
#include "launcher/measure/standings.h"
#include "profiler/analysis/costs.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

using namespace parameters;

// On the goal's metric, as a logarithm, with no regard to its interval.
double apparent_gain(const Row& row, const Comparison& comparison) {
  return std::log(comparison.apparent_gain(row, comparison.goal_metric()));
}

bool is_rival(const Row& row, const Comparison& comparison) {
  return row.is_choice() && !comparison.is_baseline(row);
}

bool meets(Objection::Kind kind, const Row& row, const Comparison& comparison) {
  const auto objection = final_objection(row, comparison);
  return objection && objection->kind == kind;
}

// It has shown a gain over the baseline, or else the baseline breaks a limit.
bool beats_stock(const Row& row, const Comparison& comparison) {
  if (!is_rival(row, comparison) || !comparison.ratio(row, comparison.goal_metric())) return false;
  const Verdict verdict = comparison.verdict(row, comparison.goal_metric());
  const bool is_better = verdict == Verdict::kFaster ||
                         (growth_of_memory(row, comparison) <= kClearSaving && verdict != Verdict::kSlower);
  return (is_better && shown_gain(row, comparison) > comparison.goal.least_gain()) ||
         !fits_in_memory(comparison.baseline(), comparison);
}

bool qualifies(const Row& row, const Comparison& comparison) {
  return beats_stock(row, comparison) && !final_objection(row, comparison);
}

// Null if no row qualifies.
const Row* choose(const Comparison& comparison, const Standings& standings) {
  if (standings.leader().is_confirmed() && qualifies(standings.leader(), comparison))
    return &standings.leader();
  const auto first = std::find_if(standings.order().begin(), standings.order().end(),
                                  [&](const Row* row) { return qualifies(*row, comparison); });
  return first != standings.order().end() ? *first : nullptr;
}

// Of the rows for which `score` has a value. Null if there is none.
template <typename Score>
const Row* best_by(const Comparison& comparison, Score score) {
  const Row* best = nullptr;
  for (const Row& row : comparison.rows) {
    if (score(row) && (best == nullptr || score(row) > score(*best))) best = &row;
  }
  return best;
}

// A server's timed runs may have had more loads than its counted one.
bool barely_allocates(const Comparison& comparison) {
  const Row& baseline = comparison.baseline();
  const Row timed{.runs =
                      comparison.traits.is_timed_whole ? baseline.runs : std::vector{*comparison.first_run}};
  if (baseline.summary() == nullptr) return false;
  const Counts counts = total_counts(baseline.summary()->processes);
  // The faults of its code, stacks and own mappings are not the allocator's.
  const double faults =
      std::min(timed.typical(kFaults), static_cast<double>(counts.allocated_bytes()) / (4 * kKiB));
  return static_cast<double>(counts.allocations()) * kSecondsPerCall + faults * kSecondsPerFault <
         kNegligibleShare * timed.typical(kCpuTime);
}

// A row counts here if it has shown its gain, or cost rested rounds, or was dropped before it could show it.
Rows find_held_back(const Comparison& comparison, const Row& choice) {
  const double to_beat =
      (comparison.is_baseline(choice) ? 0 : apparent_gain(choice, comparison)) + comparison.goal.least_gain();
  std::multimap<double, const Row*, std::greater<>> by_gain;
  for (const Row& row : comparison.rows) {
    if (&row == &choice || !is_rival(row, comparison)) continue;
    const bool counts = comparison.verdict(row, comparison.goal_metric()) == Verdict::kFaster ||
                        shown_objection(row, comparison);
    if (!row.rested_runs.empty()
            ? final_objection(row, comparison) || apparent_gain(row, comparison) > to_beat
            : counts && apparent_gain(row, comparison) > to_beat)
      by_gain.emplace(apparent_gain(row, comparison), &row);
  }
  Rows rows;
  std::set kinds{Objection::kSameAsShorter};
  for (const auto& [gain, row] : by_gain) {
    const auto objection = final_objection(*row, comparison);
    // One that has had no rest is taken to lose as the others did.
    if (objection && objection->kind == Objection::kNotRested && !lacks_only_rests(*row, comparison))
      continue;
    if (objection ? kinds.insert(objection->kind).second : !row->rested_runs.empty()) rows.push_back(row);
  }
  return rows;
}

Recommendation::Causes causes_of_gain(const Row& winner) {
  const Row baseline = winner.partners_as_row();
  const auto saved = [&](const RunMetric& metric) {
    return baseline.typical(metric) - winner.typical(metric);
  };
  const double least = kNamedShare * std::max(saved(kTime), 0.0);
  return {saved(kSystemTime) > least && saved(kFaults) > kNamedShare * baseline.typical(kFaults),
          saved(kSystemTime) > least, saved(kUserTime) > least};
}

// More time is worth asking for only where it could change the choice, or settle another command.
void add_open_questions(const Comparison& comparison, const Row& leader, Recommendation& found) {
  const Goal& goal = comparison.goal;
  const RunMetric& metric = comparison.goal_metric();
  const double least = goal.least_gain();
  const double to_beat =
      comparison.is_baseline(*found.choice)
          ? 0
          : apparent_gain(*found.choice, comparison) - price_of_memory(*found.choice, comparison);
  const auto promise = [&](const Row& row) -> std::optional<double> {
    if (row.runs.empty() || comparison.verdict(row, metric) != Verdict::kInconclusive) return std::nullopt;
    if (row.variant.is_other_command) return std::max(std::abs(apparent_gain(row, comparison)), least / 2);
    const double lead = apparent_gain(row, comparison) - price_of_memory(row, comparison) -
                        price_of_rest(row.variant.spec, comparison) - to_beat;
    const bool was_outplayed =
        &row != &leader && found.choice == &leader && !comparison.is_baseline(*found.choice);
    const bool may_win = is_rival(row, comparison) &&
                         (!final_objection(row, comparison) || meets(Objection::kNotRested, row, comparison));
    return may_win && lead > least && !was_outplayed ? std::optional(lead) : std::nullopt;
  };
  found.unproven = best_by(
      comparison, [&](const Row& row) { return promise(row) && &row == &leader ? INFINITY : promise(row); });
  const double each =
      comparison.plan ? comparison.plan->seconds_per_run : comparison.baseline().expected_seconds;
  if (found.unproven != nullptr) {
    const std::vector<double> logs = found.unproven->log_ratios(metric);
    found.rounds_to_settle = std::ceil(std::max(
        {rounds_to_show(*promise(*found.unproven), standard_deviation(logs)),
         2.0 * static_cast<double>(logs.size()),
         static_cast<double>(comparison.traits.seats > 0 ? kSoaksForOwnSpread : kRoundsForOwnSpread)}));
    // A duel gets about half of a budget, and each of its rounds takes two runs.
    if (found.rounds_to_settle <= kMostRoundsWorthAsking)
      found.budget_to_settle = std::max(4 * each * found.rounds_to_settle, 2 * comparison.method.budget);
  }
  for (const Row& row : comparison.rows) {
    if (row.runs.empty() && !comparison.is_baseline(row) && !row.is_disqualified() &&
        !comparison.interrupted && !comparison.is_search)
      found.untried.push_back(&row);
  }
  if (!found.untried.empty())
    found.budget_to_settle =
        std::max({found.budget_to_settle, 2.5 * each * static_cast<double>(comparison.rows.size() + 2),
                  1.5 * comparison.method.budget});
}

Recommendation::Kind why_stock(const Comparison& comparison, const Recommendation& found) {
  const auto any = [&](auto condition) {
    return std::any_of(comparison.rows.begin() + 1, comparison.rows.end(), condition);
  };
  const bool has_specs =
      comparison.is_search || any([](const Row& row) { return !row.variant.is_other_command; });
  if (!has_specs && comparison.rounds > 0) return Recommendation::kOnlyCommands;
  if (has_specs && comparison.rows.size() > 1 && comparison.candidates_tried == 0 &&
      !any([](const Row& row) { return !row.is_disqualified() && !row.variant.is_other_command; })) {
    return any([](const Row& row) { return row.obstacle && row.obstacle->kind == Obstacle::kOwnApi; })
               ? Recommendation::kTiedToAllocator
               : Recommendation::kNoBackendRan;
  }
  if (comparison.baseline().runs.empty())
    return comparison.plan && !comparison.interrupted && !comparison.is_search
               ? Recommendation::kBudgetTooSmall
               : Recommendation::kNothingMeasured;
  if (comparison.rounds == 1 && comparison.goal_metric().swing == nullptr &&
      any(std::mem_fn(&Row::is_choice)))
    return Recommendation::kOneLook;
  if (!found.pitfalls.empty() && found.pitfalls[0].kind == Pitfall::kFixedLength)
    return Recommendation::kFixedLength;
  if (comparison.goal.aim == Knob::kMemory && found.memory_is_still_rising && found.best_on_goal == nullptr)
    return Recommendation::kMemoryStillRising;
  if (!fits_in_memory(comparison.baseline(), comparison)) return Recommendation::kOverMemoryLimit;
  if ((found.best_on_goal != nullptr || !found.held_back.empty()) && found.unproven == nullptr)
    return Recommendation::kGainCostsTooMuch;
  if (found.largest_gain <= kUsefulBound && any(std::mem_fn(&Row::is_choice))) return Recommendation::kNoGain;
  if (comparison.goal.aim == Knob::kSpeed && barely_allocates(comparison))
    return Recommendation::kBarelyAllocates;
  return Recommendation::kNoGainShown;
}

void add_caveats(const Comparison& comparison, Recommendation& found) {
  const Row& baseline = comparison.baseline();
  const Row& choice = *found.choice;
  // A search tries +direct by itself, unless it was told not to.
  found.makes_many_library_calls = !comparison.is_search && comparison.plt.is_hot();
  for (const Row& row : comparison.rows) {
    if (row.variant.spec.is_direct()) found.makes_many_library_calls = false;
    found.huge_pages_are_costly |=
        row.is_choice() && !comparison.traits.is_timed_warm &&
        brings_huge_pages(row.variant.spec, comparison) &&
        row.typical(kFaults) < baseline.typical(kFaults) / 2 &&
        row.typical(kSystemTime) >
            baseline.typical(kSystemTime) + 2 * kNegligibleShare * baseline.typical(kCpuTime);
  }
  found.huge_pages_are_costly &=
      !brings_huge_pages(choice.variant.spec, comparison) && found.held_back.empty();
}

}  // namespace

double counted_seconds(const Row& baseline) {
  return baseline.proof && baseline.proof->history ? baseline.proof->seconds : baseline.expected_seconds;
}

double calls_per_second(const Row& baseline) {
  if (baseline.summary() == nullptr) return NAN;
  return static_cast<double>(total_counts(baseline.summary()->processes).allocations()) /
         counted_seconds(baseline);
}

bool lacks_only_rests(const Row& row, const Comparison& comparison) {
  if (!beats_stock(row, comparison) || !meets(Objection::kNotRested, row, comparison)) return false;
  const auto worth = [&](const Row& each) {
    const Spec& spec = each.variant.spec;
    return shown_gain(each, comparison) - price_of_length(spec, comparison.goal) -
           (each.rested_runs.empty() ? price_of_rest(spec, comparison) : 0);
  };
  const Row* choice = choose(comparison, rank(comparison));
  return worth(row) > (choice != nullptr ? worth(*choice) : 0);
}

Recommendation recommend(const Comparison& comparison) {
  using Score = std::optional<double>;
  const RunMetric& metric = comparison.goal_metric();
  Recommendation found{.pitfalls = find_pitfalls(comparison)};
  const Standings standings = rank(comparison);
  found.choice = choose(comparison, standings);
  found.kind = Recommendation::kProven;
  if (found.choice == nullptr && comparison.interrupted && !comparison.is_baseline(standings.leader())) {
    found.choice = &standings.leader();
    found.kind = Recommendation::kUnconfirmed;
  }
  const bool is_stock = found.choice == nullptr;
  if (is_stock) found.choice = &comparison.baseline();
  const Spec spec = comparison.spec_in_effect(*found.choice);
  found.variant = {spec.text(), found.choice->variant.command, spec};
  found.held_back = find_held_back(comparison, *found.choice);
  found.memory_is_still_rising = comparison.baseline().is_still_rising() ||
                                 (is_stock ? standings.leader() : *found.choice).is_still_rising();
  // What it would gain after a rest is not known, or its gain is another row's.
  const auto is_moot = [&](const Row& row) {
    return meets(Objection::kNotRested, row, comparison) || meets(Objection::kSameAsShorter, row, comparison);
  };
  found.best_on_goal = best_by(comparison, [&](const Row& row) {
    return row.is_choice() && comparison.verdict(row, metric) == Verdict::kFaster && !is_moot(row) &&
                   apparent_gain(row, comparison) > comparison.goal.least_gain()
               ? Score(comparison.ratio(row, metric)->low)
               : std::nullopt;
  });
  // Beside a choice, it is worth naming only if it is clearly ahead.
  if (!is_stock && found.best_on_goal != nullptr &&
      comparison.ratio(*found.best_on_goal, metric)->low <=
          comparison.ratio(*found.choice, metric).value_or(Ratio{}).estimate)
    found.best_on_goal = nullptr;
  found.leanest = best_by(comparison, [&](const Row& row) {
    const double memory = weighed_memory(row, comparison);
    const bool saves_much = memory + kTrivialMemory <=
                            kClearSaving * (weighed_memory(*found.choice, comparison) + kTrivialMemory);
    return is_rival(row, comparison) && saves_much && !row.is_still_rising() &&
                   !meets(Objection::kSameAsShorter, row, comparison)
               ? Score(-memory)
               : std::nullopt;
  });
  found.largest_gain = 1;
  for (const Row& row : comparison.rows) {
    if (!row.is_disqualified() && !row.variant.is_other_command)
      found.largest_gain =
          std::max(found.largest_gain, comparison.ratio(row, metric).value_or(Ratio{1, 0, INFINITY}).high);
  }
  add_open_questions(comparison, standings.leader(), found);
  if (is_stock) found.kind = why_stock(comparison, found);
  for (const Row* row : found.held_back) {
    if (!meets(Objection::kNotRested, *row, comparison) || !comparison.plan) continue;
    const double rests =
        kFewestRestedRounds * (resting_in_a_round(comparison) + comparison.plan->seconds_per_round);
    found.unproven = row;
    found.budget_to_settle =
        std::max({found.budget_to_settle, 2 * comparison.method.budget, rests / kShareForRests});
  }
  const bool asks_about_a_command = found.unproven != nullptr && found.unproven->variant.is_other_command;
  if (found.kind == Recommendation::kFixedLength || found.kind == Recommendation::kMemoryStillRising ||
      (!asks_about_a_command && comparison.goal.aim == Knob::kSpeed && comparison.first_run &&
       barely_allocates(comparison)))
    found.budget_to_settle = 0;
  if (found.kind == Recommendation::kProven && metric.unit == RunMetric::kSeconds &&
      comparison.traits.is_timed_whole && comparison.verdict(*found.choice) == Verdict::kFaster)
    found.causes = causes_of_gain(*found.choice);
  if (found.kind != Recommendation::kOnlyCommands) add_caveats(comparison, found);
  return found;
}

Verdict reported_verdict(const Comparison& comparison, const Row& row, const RunMetric& metric) {
  const bool says_nothing = metric.name == kTime.name && row.is_choice() && !comparison.is_baseline(row) &&
                            has_fixed_length(comparison) &&
                            recommend(comparison).kind == Recommendation::kFixedLength;
  return says_nothing ? Verdict::kInconclusive : comparison.verdict(row, metric);
}

}  // namespace allocswap
