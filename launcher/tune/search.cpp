#include "launcher/tune/search.h"

#include <algorithm>

#include "support/error.h"
#include "support/escape.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

constexpr double kFewestRuns = 20;
constexpr size_t kRoundsPerHeat = 12;
constexpr double kPenalty = 100;  // Ranks a candidate that breaks a limit below all that keep it.

bool depends_on_timers(const Spec& spec) {
  return spec.trim_seconds ||
         std::any_of(spec.settings.begin(), spec.settings.end(), [](const auto& setting) {
           return contains(setting.first, "decay") || contains(setting.first, "purge_delay") ||
                  contains(setting.first, "decommit_delay");
         });
}

}  // namespace

Race::Rows Search::rows_for(const std::vector<Spec>& specs) {
  Rows rows;
  for (const Spec& spec : specs) {
    // Plain glibc is what stock nearly always is.
    const std::string name = spec.text() == glibc_backend().name ? std::string(Spec::kStock) : spec.text();
    const auto known = std::find_if(comparison_.rows.begin(), comparison_.rows.end(),
                                    [&](const Row& row) { return row.variant.name == name; });
    Row* row = known != comparison_.rows.end()
                   ? &*known
                   : &comparison_.rows.emplace_back(Row{{name, stock().variant.command, spec}});
    if (row != &stock() && !row->disqualified && std::find(rows.begin(), rows.end(), row) == rows.end())
      rows.push_back(row);
  }
  return rows;
}

double Search::memory_limit() const {
  const Row& baseline = comparison_.rows[0];
  const double stock_peak =
      baseline.runs.empty() ? standings_.at(&baseline).peak_bytes : baseline.typical(kPeakMemory);
  return std::min(goal_.max_memory_bytes, stock_peak * (1 + goal_.max_memory_growth));
}

double Search::merit(const Row* row) const {
  if (row->disqualified || !standings_.contains(row)) return -INFINITY;
  const Standing& standing = standings_.at(row);
  const bool keeps_limits =
      standing.peak_bytes <= memory_limit() && -standing.speed <= std::log1p(goal_.max_slowdown);
  return (goal_.aim == Knob::kSpeed ? standing.speed : standing.memory) - (keeps_limits ? 0 : kPenalty);
}

// What a modifier must gain to stay.
double Search::tolerance() const { return goal_.aim == Knob::kSpeed ? comparison_.precision / 2 : 0.05; }

Race::Rows Search::ranked(Rows rows) const {
  std::erase_if(rows, [&](const Row* row) { return std::isinf(merit(row)); });
  std::stable_sort(rows.begin(), rows.end(),
                   [&](const Row* left, const Row* right) { return merit(left) > merit(right); });
  return rows;
}

// Races `rows` against `reference`, dropping those that fall behind. Returns all that ran, best first.
Race::Rows Search::heat(Race& race, Row& reference, Rows rows, double deadline) {
  race.forget_runs();
  std::erase(rows, &reference);
  while (!rows.empty() && race.elapsed() + race.cost_of_round(reference, rows) > deadline) rows.pop_back();
  Rows entered = rows;
  entered.push_back(&reference);
  for (Row* row : rows) {
    if (row->expected_seconds == 0) row->expected_seconds = reference.expected_seconds;
  }
  const Standing base = standings_[&reference];
  for (size_t round = 1; round <= kRoundsPerHeat && !rows.empty() && !reference.disqualified; ++round) {
    if (round > 1 && race.elapsed() + race.cost_of_round(reference, rows) > deadline) break;
    race.play_round(reference, rows);
    std::vector<double> spreads;
    for (const Row* row : rows) {
      if (row->disqualified || row->runs.empty()) continue;
      const std::vector<double> speeds = row->log_ratios(comparison_.measures[0]);
      const std::vector<double> peaks = row->values(kPeakMemory);
      standings_[row] = {base.speed + median(speeds), base.memory + median(row->log_ratios(kHeldMemory)),
                         *std::max_element(peaks.begin(), peaks.end())};
      spreads.push_back(standard_deviation(speeds));
    }
    const Rows order = ranked(entered);
    if (order.empty()) break;
    leader_ = order[0];
    const double assumed = comparison_.schedule == Schedule::kLockstep ? 0.025 : 0.08;
    const double noise =
        (round < 3 ? assumed : std::max(median(spreads), 0.003)) / std::sqrt(static_cast<double>(round));
    // One that seems to break the limit on slowdown by no more than the noise gets more rounds.
    std::erase_if(rows, [&](const Row* row) {
      if (std::isinf(merit(row))) return true;
      const bool near_limit = std::abs(standings_[row].speed + std::log1p(goal_.max_slowdown)) < 2 * noise;
      const double behind =
          merit(leader_) - merit(row) - (near_limit && merit(row) < -kPenalty / 2 ? kPenalty : 0);
      return behind > (goal_.aim == Knob::kSpeed ? 2.5 * noise : 0.15);
    });
    if (rows.size() == 1 && rows[0] == leader_ && merit(leader_) - merit(&reference) > 3 * noise &&
        round >= 2)
      break;
  }
  return ranked(entered);
}

Row* Search::turn_knobs(Race& race, const Rows& leaders, double deadline) {
  Row* best = leaders[0];
  std::vector<Spec> steps;
  Strings backends;
  // A setting can put another backend ahead, so the best of the two next ones get their turn.
  for (const Row* leader : leaders) {
    const Spec spec = leader == &stock() ? Spec::of(glibc_backend().name, {}) : leader->variant.spec;
    const bool is_close = merit(leader) > merit(best) - (backends.size() == 1 ? 0.15 : 0.08) ||
                          spec.backend == glibc_backend().name;
    if (contains(backends, spec.backend) || !is_close) continue;
    backends.push_back(spec.backend);
    if (leader != best && merit(leader) > merit(best) - 0.03) steps.push_back(spec);
    for (Spec& step : space_.steps_from(spec, goal_.aim, habits_)) steps.push_back(std::move(step));
    if (!std::isinf(memory_limit()) && goal_.aim == Knob::kSpeed && merit(leader) < -kPenalty / 2) {
      for (Spec& step : space_.steps_from(spec, Knob::kMemory, habits_)) steps.push_back(std::move(step));
    }
  }
  const double halfway = race.elapsed() + 0.7 * (deadline - race.elapsed());
  const Rows order = heat(race, *best, rows_for(steps), halfway);
  if (order.empty() || order[0] == &stock()) return &stock();
  // Then the winning step with each other one, as two may gain together.
  Row* winner = order[0];
  if (winner == best) return best;
  const Rows again =
      heat(race, *winner, rows_for(space_.steps_from(winner->variant.spec, goal_.aim, habits_)), deadline);
  return again.empty() ? &stock() : again[0];
}

Row* Search::simplify(Race& race, Row* best, double deadline) {
  while (best != &stock()) {
    const Rows order = heat(race, *best, rows_for(space_.simplifications(best->variant.spec)),
                            race.elapsed() + 0.7 * (deadline - race.elapsed()));
    const auto simpler = std::find_if(order.begin(), order.end(), [&](const Row* row) {
      return row != best && merit(row) >= merit(best) - tolerance();
    });
    if (simpler == order.end()) break;
    best = *simpler;
  }
  return best;
}

void Search::run(Race& race) {
  race.set_hard_deadline(goal_.budget);
  race.run_baseline_once();
  const double each = race.cost_of_round(stock(), {});
  if (each * kFewestRuns > goal_.budget) {
    fail("one run takes ", format_duration(each), ", so a budget of ", format_duration(goal_.budget),
         " is too small; give --budget ", format_fixed(std::ceil(each * 3 * kFewestRuns), 0),
         "s or more, or use a shorter command");
  }
  race.study_baseline();
  for (size_t round = 0; round < goal_.warmup; ++round) race.play_round(stock(), {});
  standings_[&stock()] = {0, 0, kPeakMemory.of(*stock().lone)};
  if (stock().lone->summary) habits_ = habits_of(*stock().lone->summary);
  if (goal_.aim == Knob::kMemory)
    race.fall_back("how much memory is held depends on timers, which lockstep would stretch");

  // Confirming needs about a dozen runs, whatever the budget.
  const double end = goal_.budget - std::max(0.22 * goal_.budget, std::min(12 * each, 0.45 * goal_.budget));
  const auto share = [&](double part) { return race.elapsed() + part * (end - race.elapsed()); };
  Rows openings = rows_for(space_.openings(goal_.aim, habits_));
  if (!openings.empty()) race.vet(*openings[0]);
  if (!openings.empty() && openings[0]->disqualified == Verdict::kNotSwapped) return;
  const Rows leaders = heat(race, stock(), openings, share(each * 50 > goal_.budget ? 0.9 : 0.4));
  leader_ = leaders.empty() ? &stock() : simplify(race, turn_knobs(race, leaders, share(0.8)), end);
  confirm(race);
}

void Search::confirm(Race& race) {
  tried_ = standings_.size() - 1;
  Rows all;
  for (Row& row : comparison_.rows) all.push_back(&row);
  all = ranked(all);
  // Beside the winner stands the best that gives up some of the goal for much of the other thing.
  Rows rows;
  if (leader_ != &stock()) rows.push_back(leader_);
  const Standing best = standings_[leader_];
  const auto trades = std::find_if(all.begin(), all.end(), [&](const Row* row) {
    const Standing& other = standings_[row];
    const bool gives_back = goal_.aim == Knob::kSpeed ? other.peak_bytes < 0.85 * best.peak_bytes - 8.0 * kMiB
                                                      : other.speed > best.speed + 0.05;
    return row != &stock() && row != leader_ && (gives_back || rows.empty()) &&
           (merit(row) > 2 * tolerance() || rows.empty());
  });
  if (trades != all.end() &&
      (rows.empty() || 8 * race.cost_of_round(stock(), {leader_, *trades}) < goal_.budget - race.elapsed()))
    rows.push_back(*trades);

  for (const Row* row : rows) finalists_.push_back(row->variant.name);
  // Rows are about to move. Those that failed stay, to be listed.
  race.forget_runs();
  confirming_ = true;
  std::erase_if(comparison_.rows, [&](const Row& row) {
    return row.variant.name != Spec::kStock && !row.disqualified && !contains(finalists_, row.variant.name);
  });
  standings_ = {{&stock(), {0, 0, kPeakMemory.of(*stock().lone)}}};
  leader_ = nullptr;
  rows.clear();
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
  if (*std::max_element(peaks.begin(), peaks.end()) > memory_limit() ||
      speedup->estimate * (1 + goal_.max_slowdown) < 1)
    return false;
  if (comparison_.rows[0].typical(kPeakMemory) > memory_limit()) return true;
  if (goal_.aim == Knob::kSpeed) return comparison_.verdict(row) == Verdict::kFaster;
  const auto saving = comparison_.ratio(row, kHeldMemory);
  return saving && saving->low > 1 && saving->estimate > 1 + tolerance();
}

std::string Search::describe_leader() const {
  if (confirming_) return finalists_.empty() ? "" : cat("confirming ", finalists_[0], ", ");
  if (leader_ == nullptr) return "";
  const Standing& standing = standings_.at(leader_);
  return cat("leader ", leader_->variant.name, " (",
             format_fixed(std::exp(goal_.aim == Knob::kSpeed ? standing.speed : standing.memory), 2), "x), ");
}

Advice Search::conclude() {
  if (!confirming_) {
    // Rounds of a heat were not paired with stock, and were picked for being good.
    if (leader_ != nullptr && leader_ != &stock()) finalists_ = {leader_->variant.name};
    for (Row& row : comparison_.rows) row.runs = row.partners = {};
    comparison_.rounds = 0;
    std::erase_if(comparison_.rows, [&](const Row& row) {
      return row.variant.name != Spec::kStock && !row.disqualified && !contains(finalists_, row.variant.name);
    });
    leader_ = nullptr;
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
        cat("Tried ", plural(tried_, "candidate"), ". The figures come from fresh rounds alone."));
  Advice advice = advise(comparison_, *winner);
  std::erase_if(advice.sentences, [](const std::string& sentence) { return sentence.starts_with("About "); });
  if (comparison_.interrupted && winner != &stock()) {
    advice.sentences = {cat("Best so far, unconfirmed: ", winner->variant.name,
                            ". Confirm it with 'allocswap compare --backend'.")};
    advice.commands = {paste_line(winner->variant)};
  } else if (winner == &stock() && !stock().runs.empty()) {
    const bool over = stock().typical(kPeakMemory) > memory_limit();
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
