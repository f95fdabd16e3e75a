#include "launcher/measure/duel.h"

#include <algorithm>

namespace allocswap {
namespace {

// The risk that an interval misses, on either side. A duel's is under 5%, since the figures help to decide
// when it stops. Only one side can make a row look better than it is, and most duels that would end that way
// are left early, so the tests find a swap recommended in vain about 1 time in 50.
constexpr double kRiskOfADuel = 0.04, kRiskOfTheTable = 0.01, kRiskOfFixedRounds = 0.05;
constexpr int kMostDuels = 3;
// With fewer rounds, a narrow interval is too often luck.
constexpr size_t kRoundsBeforeStopping = 6;
// The results must stay small enough to keep and to export.
constexpr size_t kMostRounds = 5000;
// An interval that is this narrow leaves time to spare for the other rows.
constexpr double kNarrowEnough = 0.025;

// Stopping as soon as an interval leaves 1 would catch chance results, so it must be off by half its width
// again.
bool is_clear(const Ratio& ratio) { return std::abs(std::log(ratio.estimate)) > 2 * ratio.half_width(); }

bool is_settled(const Comparison& comparison, const Row& row, const RunMetric& metric) {
  const auto ratio = comparison.ratio(row, metric);
  const double precision = comparison.goal.precision;
  return ratio && (comparison.verdict(row, metric) == Verdict::kSame ||
                   ratio->half_width() <= (is_clear(*ratio) ? precision : precision / 2));
}

}  // namespace

Duel::Duel(Comparison& comparison, Rounds& rounds, Screen& screen, Rows rows)
    : comparison_(comparison), rounds_(rounds), screen_(screen), open_(std::move(rows)) {
  std::erase_if(open_, std::mem_fn(&Row::is_disqualified));
  const auto commands = static_cast<double>(std::count_if(
      open_.begin(), open_.end(), [](const Row* row) { return row->variant.is_other_command; }));
  const double specs = static_cast<double>(open_.size()) - commands;
  comparison.shared_risk = kRiskOfTheTable / std::max(specs, 1.0);
  // Another command was asked for by name, and so plays every round.
  for (Row* row : open_) {
    if (row->variant.is_other_command) row->own_risk = kRiskOfADuel / commands;
  }
}

double Duel::rounds_left(const Rows& rows) const {
  Rows all = rows;
  std::copy_if(open_.begin(), open_.end(), std::back_inserter(all),
               [](const Row* row) { return row->variant.is_other_command; });
  return std::floor(rounds_.runner.time_left() / rounds_.cost_of_round(comparison_.baseline(), all));
}

bool Duel::is_open(const Row& row) const {
  return std::find(open_.begin(), open_.end(), &row) != open_.end();
}

// By the model, if only `rows` play from now on. Its fresh rounds so far count as they fell.
double Duel::chance_of_proof(const Row& row, const Rows& rows) const {
  const double risk = row.own_risk > 0      ? row.own_risk
                      : duels_ < kMostDuels ? kRiskOfADuel
                                            : comparison_.shared_risk;
  const std::vector<double> logs = row.own_risk > 0 || duels_ == kMostDuels
                                       ? row.log_ratios(comparison_.goal_metric())
                                       : std::vector<double>();
  const Forecast forecast = screen_.forecast(row);
  return chance_to_show(logs, is_open(row) ? rounds_left(rows) : 0, forecast, risk);
}

// The row that promises the most gain that the time left could prove. Null if none has a fair chance.
Row* Duel::pick_favourite() const {
  constexpr double kFairChance = 0.05;
  Row* best = nullptr;
  double best_promise = 0;
  for (Row* row : screen_.ranking()) {
    const double gain = screen_.net_gap(row->variant.spec, Spec{}).gain;
    if (gain + comparison_.goal.tolerance() <= best_promise || std::isinf(screen_.rounds_to_confirm(*row)))
      continue;
    const double chance = chance_of_proof(*row, {row});
    // The leader may be a shorter spec than the best, and just as good.
    const double promise = chance * (gain + (row->is_leader ? comparison_.goal.tolerance() : 0));
    if (chance < kFairChance || promise <= best_promise) continue;
    best = row;
    best_promise = promise;
  }
  const auto untried = std::find_if(open_.begin(), open_.end(), [](const Row* row) {
    return !row->variant.is_other_command && row->runs.empty();
  });
  return best != nullptr || untried == open_.end() ? best : *untried;
}

// The row that makes the pair promise more than the favourite alone, as a surer or a bolder choice. Or else
// one that could overtake it, if there is time to prove either.
Row* Duel::pick_runner_up(Row& favourite) const {
  constexpr double kPlausibleErrors = 1.5, kGoodChance = 0.8;
  const auto gain_of = [&](const Row& row) { return screen_.net_gap(row.variant.spec, Spec{}).gain; };
  Row *rival = nullptr, *partner = nullptr;
  double best_hope = comparison_.goal.tolerance();
  double best_promise =
      chance_of_proof(favourite, {&favourite}) * gain_of(favourite) + comparison_.goal.tolerance() / 4;
  for (Row* row : open_) {
    if (row == &favourite || !screen_.keeps_limits(*row) || !screen_.keeps_limits(favourite)) continue;
    const Rows both{&favourite, row};
    const double chance = chance_of_proof(*row, both);
    const double favourites_chance = chance_of_proof(favourite, both);
    // If both are proven, the better one is chosen.
    const double promise = chance * gain_of(*row) + favourites_chance * gain_of(favourite) -
                           chance * favourites_chance * std::min(gain_of(*row), gain_of(favourite));
    if (promise > best_promise) {
      partner = row;
      best_promise = promise;
    }
    const Gap gap = screen_.net_gap(row->variant.spec, favourite.variant.spec);
    const bool has_time = static_cast<double>(favourite.counted_rounds()) + rounds_left(both) >=
                          screen_.rounds_to_confirm(favourite);
    if (const double hope = gap.gain + kPlausibleErrors * gap.error;
        hope > best_hope && chance >= kGoodChance && has_time) {
      rival = row;
      best_hope = hope;
    }
  }
  return partner != nullptr ? partner : rival;
}

// The rounds so far picked the row, and so flatter it. Once the risk is spent, it stays with the table.
void Duel::enter(Row& row) {
  if (row.own_risk > 0 || duels_ == kMostDuels) return;
  ++duels_;
  row.own_risk = kRiskOfADuel;
  row.counted_from = row.runs.size();
}

Rows Duel::pick_rows() {
  Rows rows;
  if (Row* favourite = pick_favourite()) {
    enter(*favourite);
    const auto ratio = comparison_.ratio(*favourite, comparison_.goal_metric());
    const bool is_proven = favourite->counted_rounds() >= kRoundsBeforeStopping && ratio &&
                           is_clear(*ratio) && ratio->half_width() <= kNarrowEnough;
    Row* runner_up = pick_runner_up(*favourite);
    if (runner_up != nullptr) enter(*runner_up);
    if (runner_up != nullptr || (!is_proven && is_open(*favourite))) rows = {favourite, runner_up};
    std::erase(rows, nullptr);
  }
  const bool has_time_to_spare = rows.empty();
  for (Row* row : open_) {
    if (has_time_to_spare || row->variant.is_other_command) rows.push_back(row);
  }
  // If the time runs out within this round, it is those with the most rounds that can do without it.
  if (has_time_to_spare)
    std::stable_sort(rows.begin(), rows.end(), [](const Row* left, const Row* right) {
      return left->counted_rounds() < right->counted_rounds();
    });
  while (!rows.empty() && rounds_.cost_of_round(comparison_.baseline(), rows) > rounds_.runner.time_left())
    rows.pop_back();
  return rows;
}

void Duel::retire_finished() {
  const RunMetric& metric = comparison_.goal_metric();
  double best_low = 1;
  for (const Row& row : comparison_.rows) {
    if (row.is_leader) best_low = comparison_.ratio(row, metric).value_or(Ratio{}).low;
  }
  std::erase_if(open_, [&](Row* row) {
    if (row->is_disqualified()) return true;
    if (row->counted_rounds() < kRoundsBeforeStopping || !row->is_confirmed()) return false;
    const auto ratio = comparison_.ratio(*row, metric);
    if (is_settled(comparison_, *row, metric) && is_settled(comparison_, *row, comparison_.metrics[0]))
      return true;
    row->dropped = row->is_choice() && !row->is_leader && ratio && is_clear(*ratio) &&
                   ratio->high < best_low && open_.size() > 1;
    return row->dropped;
  });
}

void Duel::play_rounds() {
  const Rows all = open_;
  for (Rows rows; comparison_.rounds < kMostRounds && !(rows = pick_rows()).empty();) {
    // Judging takes longer as rounds pile up, and each look is a chance to be misled, so look less often.
    const size_t before = comparison_.rounds;
    for (size_t left = 1 + before / 32;
         left > 0 && rounds_.cost_of_round(comparison_.baseline(), rows) <= rounds_.runner.time_left();
         --left) {
      rounds_.play(comparison_.rows[0], rows);
      screen_.learn(comparison_.baseline(), rows);
    }
    if (comparison_.rounds <= before) open_ = all;  // The schedule changed, and the rounds were forgotten.
    retire_finished();
  }
}

// A row that was left at a bad moment would look worse than it is, so it goes back to the table.
void Duel::take_back_failed_duels(bool was_cut_short) {
  for (Row& row : comparison_.rows) {
    const Verdict verdict = comparison_.verdict(row, comparison_.goal_metric());
    const bool ran_to_the_end =
        row.is_leader && !was_cut_short && row.is_confirmed() && verdict != Verdict::kSlower;
    if (row.counted_from == 0 || verdict == Verdict::kFaster || ran_to_the_end) continue;
    row.own_risk = 0;
    row.counted_from = 0;
  }
}

void Duel::run() {
  try {
    play_rounds();
  } catch (...) {
    take_back_failed_duels(true);
    throw;
  }
  take_back_failed_duels(false);
}

void play_fixed_rounds(Comparison& comparison, Rounds& rounds, const Rows& rows) {
  for (Row* row : rows) row->own_risk = kRiskOfFixedRounds / static_cast<double>(rows.size());
  while (comparison.rounds < comparison.method.runs) rounds.play(comparison.rows[0], rows);
}

}  // namespace allocswap
