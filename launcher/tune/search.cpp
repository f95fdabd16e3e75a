#include "launcher/tune/search.h"

#include <algorithm>

#include "support/error.h"
#include "support/escape.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

constexpr double kFewestRuns = 20;
constexpr double kFewestConfirmingRounds = 7;

bool depends_on_timers(const Spec& spec) {
  return spec.trim_seconds ||
         std::any_of(spec.settings.begin(), spec.settings.end(), [](const auto& setting) {
           return contains(setting.first, "decay") || contains(setting.first, "purge_delay") ||
                  contains(setting.first, "decommit_delay");
         });
}

}  // namespace

void Search::run(Race& race) {
  race.set_hard_deadline(goal_.budget);
  race.run_baseline_once();
  const double each = race.cost_of_round(stock(), {});
  if (each * kFewestRuns > goal_.budget) {
    fail("one run takes ", format_duration(each), ", so a budget of ", format_duration(goal_.budget),
         " is too small; give --budget ", format_fixed(std::ceil(each * 3 * kFewestRuns), 0),
         "s or more, or use a shorter command");
  }
  race.study_baseline(goal_.aim == Knob::kMemory
                          ? "how much memory is held depends on timers, which lockstep would stretch"
                          : "");
  for (size_t round = 0; round < goal_.warmup; ++round) race.play_round(stock(), {});
  comparison_.forget_runs();

  Contest& contest = contest_.emplace(comparison_, space_, goal_);
  Row* opening = contest.first_opening();
  if (opening != nullptr) race.vet(*opening);
  if (opening != nullptr && opening->disqualified == Verdict::kNotSwapped) return;
  while (contest.play_round(race, goal_.budget - time_to_confirm(race))) {
  }
  choose_finalists(race);
  end_contest();
  confirm(race);
}

// A small gain needs many rounds to show: about those that bring its error down to a quarter of it.
double Search::rounds_to_confirm(const Row& row) const {
  if (&row == &stock()) return INFINITY;
  if (goal_.aim != Knob::kSpeed) return kFewestConfirmingRounds;
  const double noise = contest_->speeds().noise_between(row.variant.spec, Spec{});
  return std::max(kFewestConfirmingRounds, std::pow(4 * noise / contest_->gain_over_stock(row), 2));
}

double Search::time_to_confirm(const Race& race) const {
  const double round = race.cost_of_round(stock(), {}) + race.cost_of_round(contest_->leader(), {});
  // The lead may yet pass to a close rival that is harder to confirm.
  double rounds = rounds_to_confirm(contest_->leader());
  for (const Row* row : contest_->ranking()) {
    if (contest_->gain_over_stock(*row) > contest_->gain_over_stock(contest_->leader()) - 0.03)
      rounds = std::max(rounds, rounds_to_confirm(*row));
  }
  return std::clamp((rounds + 1) * round, 0.2 * goal_.budget, 0.45 * goal_.budget);
}

// What a user may prefer to the leader: the best row that gives up some of the goal for much of the other
// thing, and the best that needs no library.
std::vector<const Row*> Search::alternatives() const {
  const Row& leader = contest_->leader();
  Race::Rows ranking = contest_->ranking();
  std::erase_if(ranking, [&](const Row* row) {
    return row == &leader || contest_->gain_over_stock(*row) < 4 * goal_.tolerance(comparison_.precision);
  });
  const auto trades = std::find_if(ranking.begin(), ranking.end(), [&](const Row* row) {
    return goal_.aim == Knob::kSpeed
               ? row->typical(kPeakMemory) < 0.85 * leader.typical(kPeakMemory) - 8.0 * kMiB
               : contest_->speeds().gap(row->variant.spec, leader.variant.spec).gain > 0.05;
  });
  const auto is_glibc = [](const Row* row) { return row->variant.spec.backend == glibc_backend().name; };
  const auto glibc =
      is_glibc(&leader) ? ranking.end() : std::find_if(ranking.begin(), ranking.end(), is_glibc);
  std::vector<const Row*> rows;
  if (trades != ranking.end()) rows.push_back(*trades);
  if (glibc != ranking.end() && glibc != trades) rows.push_back(*glibc);
  return rows;
}

void Search::choose_finalists(const Race& race) {
  const Row& leader = contest_->leader();
  if (&leader == &stock()) {
    // The report then shows how near the best of the others came.
    Race::Rows others = contest_->ranking();
    std::erase(others, &leader);
    if (!others.empty()) finalists_ = {others[0]->variant.name};
    return;
  }
  finalists_ = {leader.variant.name};
  double round = race.cost_of_round(stock(), {}) + race.cost_of_round(leader, {});
  for (const Row* row : alternatives()) {
    round += race.cost_of_round(*row, {});
    if (race.elapsed() + (rounds_to_confirm(leader) + 1) * round < goal_.budget)
      finalists_.push_back(row->variant.name);
  }
}

// The contest's rounds picked the finalists, and so flatter them. Rows that failed stay, to be listed.
void Search::end_contest() {
  tried_ = contest_->tried();
  contest_.reset();
  comparison_.forget_runs();
  std::erase_if(comparison_.rows, [&](const Row& row) {
    return row.variant.name != Spec::kStock && !row.disqualified && !contains(finalists_, row.variant.name);
  });
}

void Search::confirm(Race& race) {
  // These rounds end on the clock, or once the intervals are narrow. So no risk need be set aside for
  // stopping at a lucky moment.
  comparison_.risk = 0.05;
  Race::Rows rows;
  for (Row& row : comparison_.rows) {
    if (!contains(finalists_, row.variant.name)) continue;
    if (comparison_.schedule == Schedule::kLockstep && depends_on_timers(row.variant.spec))
      race.fall_back(cat(row.variant.name, " depends on purge timers"));
    race.vet(row);
    rows.push_back(&row);
  }
  race.settle(rows, goal_.budget, 2);
}

bool Search::meets_goal(const Row& row) const {
  const auto speedup = comparison_.speedup(row);
  if (!speedup || row.runs.empty()) return false;
  const std::vector<double> peaks = row.values(kPeakMemory);
  const double memory_limit = goal_.memory_limit(stock());
  if (*std::max_element(peaks.begin(), peaks.end()) > memory_limit ||
      speedup->estimate * (1 + goal_.max_slowdown) < 1)
    return false;
  if (stock().typical(kPeakMemory) > memory_limit) return true;
  if (goal_.aim == Knob::kSpeed) return comparison_.verdict(row) == Verdict::kFaster;
  const auto saving = comparison_.ratio(row, kHeldMemory);
  return saving && saving->low > 1 && saving->estimate > 1 + goal_.tolerance(comparison_.precision);
}

std::string Search::describe_leader() const {
  if (!contest_) return finalists_.empty() ? "" : cat("confirming ", finalists_[0], ", ");
  const Row& leader = contest_->leader();
  return cat("leader ", leader.variant.name, " (", format_ratio(std::exp(contest_->gain_over_stock(leader))),
             "), ");
}

Advice Search::conclude() {
  if (contest_) {
    if (&contest_->leader() != &stock()) finalists_ = {contest_->leader().variant.name};
    end_contest();
  }
  const Row* winner = &stock();
  for (const std::string& name : finalists_) {
    for (const Row& row : comparison_.rows) {
      const bool stands = comparison_.interrupted ? !row.disqualified : meets_goal(row);
      if (row.variant.name == name && winner == &stock() && stands) winner = &row;
    }
  }
  if (tried_ > 0)
    comparison_.notes.push_back(
        cat("Tried ", plural(tried_, "candidate"),
            comparison_.rounds > 0 ? ". The figures come from fresh rounds alone." : "."));
  Advice advice = advise(comparison_, *winner);
  std::erase_if(advice.sentences, [](const std::string& sentence) { return sentence.starts_with("About "); });
  if (comparison_.interrupted && winner != &stock()) {
    advice.sentences = {cat("Best so far, unconfirmed: ", winner->variant.name,
                            ". Confirm it with the first line, and any options that you gave tune.")};
    advice.commands = {cat("allocswap compare --backend ", shell_quote(winner->variant.name), " -- ",
                           shell_join(winner->variant.command)),
                       paste_line(winner->variant)};
  } else if (winner == &stock() && !stock().runs.empty()) {
    const bool over = stock().typical(kPeakMemory) > goal_.memory_limit(stock());
    if (!advice.sentences.empty()) advice.sentences.pop_back();
    advice.sentences.emplace_back(
        over ? "Recommended: stock, though it is over --max-memory too: nothing tried keeps within that."
             : "Recommended: stock. Nothing beat it on fresh rounds, within the limits.");
  }
  if (winner != &stock() && !winner->variant.spec.direct)
    advice.commands.push_back(cat("allocswap env --backend ", shell_quote(winner->variant.name)));
  return advice;
}

}  // namespace allocswap
