#include "launcher/measure/decide.h"

#include <algorithm>

#include "launcher/measure/duel.h"
#include "support/error.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

// Fewer rounds than this prove only a huge gain.
constexpr double kFewestDuelRounds = 4;
// One look at each opening of a search, and a few rounds to confirm the best.
constexpr double kFewestRunsOfASearch = 20;

// The least that is useful: the runs that study each command, a look at the three likeliest specs, and a
// duel.
Plan make_plan(const Comparison& comparison, const Runner& runner) {
  const Method& method = comparison.method;
  const double each = runner.cost_of(comparison.baseline());
  const bool is_search = comparison.candidates_tried.has_value();
  double commands = 0;
  double specs = -1;
  for (const Row& row : comparison.rows) {
    commands += row.variant.is_other_command || comparison.is_baseline(row) ? runner.cost_of(row) : 0;
    specs += row.variant.is_other_command ? 0 : 1;
  }
  const double round = commands + std::min(specs, 1.0) * each;
  const double screen = specs > 1 ? (1 + std::min(specs, 3.0)) * each : 0;
  const double spoken_for = method.budget - runner.time_left();
  Plan plan{
      .seconds_per_run = each,
      .seconds_per_round = round,
      .least_useful_seconds = spoken_for + 1.05 * (is_search ? kFewestRunsOfASearch * each
                                                             : commands + screen + kFewestDuelRounds * round),
      .seconds = method.budget};
  if (method.runs > 0 && !is_search) {
    plan.seconds =
        spoken_for + commands + (commands + specs * each) * static_cast<double>(method.runs + method.warmup);
  } else if (!method.budget_was_given && plan.least_useful_seconds > method.budget) {
    plan.seconds = plan.least_useful_seconds;
    plan.raised_the_budget = true;
  } else if (is_search && each * kFewestRunsOfASearch > method.budget) {
    fail("one run takes ", format_duration(each), ", so a budget of ", format_duration(method.budget),
         " is too small; give --budget ", format_fixed(std::ceil(each * 3 * kFewestRunsOfASearch), 0),
         "s or more, or use a shorter command");
  } else if (runner.time_left() < commands + round) {
    plan.seconds = 0;
  }
  return plan;
}

// A budget that has room for more soaks gets them, since each start has its own luck. A search needs one to
// choose and one to confirm.
Plan plan_soaks(Comparison& comparison, const Rounds& rounds) {
  const Runner& runner = rounds.runner;
  constexpr double kSoaksOfASearch = 4, kSlack = 1.05;
  Method& method = comparison.method;
  const bool is_search = comparison.candidates_tried.has_value();
  Row& baseline = comparison.rows[0];
  const Rows rivals(is_search ? static_cast<size_t>(kServersInASoak) : comparison.rows.size() - 1, &baseline);
  const double each = runner.cost_of_lone_run(baseline);
  const double soak = kSlack * rounds.cost_of_round(baseline, rivals);
  const double spoken_for = method.budget - runner.time_left() + each;
  const bool keeps_budget = method.budget_was_given && (method.runs == 0 || is_search);
  if (method.runs == 0)
    method.runs = keeps_budget && !is_search
                      ? static_cast<size_t>(std::max((method.budget - spoken_for) / soak, 1.0))
                      : 1;
  const double least = spoken_for + soak * static_cast<double>(method.runs + (is_search ? 1 : 0));
  if (keeps_budget && least > method.budget)
    fail("with these soaks, a budget of ", format_duration(method.budget), " is too small; give --budget ",
         format_fixed(std::ceil(least), 0), "s or more, or a shorter --soak");
  if (!keeps_budget)
    method.budget = is_search ? std::max(method.budget, least + (kSoaksOfASearch - 2) * soak) : least;
  return {.seconds_per_run = each,
          .seconds_per_round = soak,
          .least_useful_seconds = least,
          .seconds = is_search ? method.budget : least};
}

// A search needs most of its time to find a leader. A table has few rows, and its duel goes on choosing.
double time_to_keep_for_duel(const Comparison& comparison, const Runner& runner, const Screen& screen,
                             bool is_search) {
  constexpr double kCloseRival = 0.03;  // The lead may yet pass to it.
  if (comparison.is_soak())
    return comparison.plan->seconds_per_round * static_cast<double>(comparison.method.runs);
  const Row& leader = screen.leader();
  double rounds = screen.rounds_to_confirm(leader);
  for (const Row* row : screen.ranking()) {
    if (screen.gain_over_stock(*row) > screen.gain_over_stock(leader) - kCloseRival)
      rounds = std::max(rounds, screen.rounds_to_confirm(*row));
  }
  double round = runner.cost_of(leader);
  for (const Row& row : comparison.rows)
    round += comparison.is_baseline(row) || row.variant.is_other_command ? runner.cost_of(row) : 0;
  const double budget = comparison.method.budget;
  // A table's duel gets enough for a gain of a few percent, even while its leader looks easy to prove.
  constexpr double kRoundsForASmallGain = 17;
  const double least_share = is_search ? 0.2 : std::clamp(kRoundsForASmallGain * round / budget, 0.45, 0.68);
  const double most_share = is_search ? 0.45 : std::min(least_share + 0.3, 0.75);
  // Above all, each row should get one look.
  const double wanted = comparison.rounds == 0
                            ? std::min(least_share, 0.45) * budget
                            : std::clamp((rounds + 2) * round, least_share * budget, most_share * budget);
  // Where the rows share a load's time, that look costs hardly more than a round of the duel.
  const bool look_is_cheap = comparison.rounds == 0 && comparison.load_has_fixed_length &&
                             comparison.schedule == Schedule::kLockstep;
  return look_is_cheap ? std::min(wanted, 2 * round) : std::max(wanted, (kFewestDuelRounds + 0.2) * round);
}

// A search's screen paired its runs with the leader of the moment, so none of them is reported.
Rows pick_finalists(Comparison& comparison, Rounds& rounds, const Screen& screen, const Field& field) {
  Rows finalists = field.alternatives(screen);
  if (!comparison.is_baseline(screen.leader())) finalists.insert(finalists.begin(), &screen.leader());
  for (Row& row : comparison.rows)
    row.is_out = !comparison.is_baseline(row) &&
                 std::find(finalists.begin(), finalists.end(), &row) == finalists.end();
  comparison.forget_runs();
  comparison.screen_is_over = true;
  if (!finalists.empty()) rounds.admit_finalist(*finalists[0]);
  return finalists;
}

void screen_then_duel(Comparison& comparison, Rounds& rounds, const Field& field) {
  Screen screen(comparison, rounds, field);
  while (screen.play_round(rounds.runner.time_left() -
                           time_to_keep_for_duel(comparison, rounds.runner, screen, field.is_search()))) {
    if (field.is_search())
      comparison.candidates_tried = std::count_if(comparison.rows.begin() + 1, comparison.rows.end(),
                                                  [](const Row& row) { return row.proof || row.failure; });
  }
  Rows rows;
  if (field.is_search()) {
    rows = pick_finalists(comparison, rounds, screen, field);
  } else {
    for (const Spec& spec : field.openings) rows.push_back(screen.find_row(spec));
    for (Row& row : comparison.rows) {
      if (row.variant.is_other_command) rows.push_back(&row);
    }
  }
  if (comparison.method.runs > 0) return play_fixed_rounds(comparison, rounds, rows);
  Duel(comparison, rounds, screen, rows).run();
  // With no rival left, the report still needs stock's own figures.
  const auto can_play = [&] {
    return rounds.runner.time_left() > rounds.runner.cost_of(comparison.baseline());
  };
  const bool has_rival =
      std::any_of(rows.begin(), rows.end(), [](const Row* row) { return !row->is_disqualified(); });
  while (!has_rival && comparison.rounds < 2 && can_play()) rounds.play(comparison.rows[0], {});
}

// Rows that failed stay, to be listed.
void drop_candidates(Comparison& comparison) {
  if (!comparison.screen_is_over) comparison.forget_runs();
  std::erase_if(comparison.rows, [](const Row& row) {
    return !row.variant.spec.changes_nothing() && !row.is_disqualified() && !row.is_leader &&
           row.runs.empty();
  });
}

}  // namespace

Field listed_field(const Comparison& comparison) {
  Field field;
  for (const Row& row : comparison.rows) {
    if (!comparison.is_baseline(row) && !row.variant.is_other_command)
      field.openings.push_back(row.variant.spec);
  }
  if (!comparison.chose_its_own_specs) return field;
  // The backends are listed from the least likely to win, and huge pages usually gain more than they cost.
  std::reverse(field.openings.begin(), field.openings.end());
  std::stable_partition(field.openings.begin(), field.openings.end(), [&](const Spec& spec) {
    return comparison.goal.aim == Knob::kMemory
               ? spec.retention == Spec::Retention::kLean || spec.trim_seconds
               : comparison.changes_pages(spec) != (comparison.huge_page_mode == "always");
  });
  return field;
}

void decide(Comparison& comparison, Rounds& rounds, const std::function<Field()>& make_field) {
  Runner& runner = rounds.runner;
  rounds.run_each_command_once();
  const Plan plan = comparison.plan.emplace(comparison.is_soak() ? plan_soaks(comparison, rounds)
                                                                 : make_plan(comparison, runner));
  if (plan.raised_the_budget) comparison.method.budget = plan.seconds;
  if (plan.seconds == 0) return;
  rounds.study_baseline();
  Rows rows;
  for (size_t index = 1; index < comparison.rows.size(); ++index)
    rounds.admit(*rows.emplace_back(&comparison.rows[index]));
  rounds.warm_up(rows);
  const Field field = make_field();
  if (comparison.method.runs > 0 && !field.is_search()) return play_fixed_rounds(comparison, rounds, rows);
  if (!field.is_search()) return screen_then_duel(comparison, rounds, field);
  try {
    screen_then_duel(comparison, rounds, field);
  } catch (...) {
    drop_candidates(comparison);
    throw;
  }
  drop_candidates(comparison);
}

}  // namespace allocswap
