#include "launcher/measure/stopping.h"

#include <algorithm>

namespace allocswap {
namespace {

// With fewer rounds, a narrow interval is too often luck.
constexpr size_t kRoundsBeforeStopping = 6;
// The results must stay small enough to keep and to export.
constexpr size_t kMostRounds = 5000;

void retire_finished(const Comparison& comparison, Rows& rows) {
  const auto ratio_of = [&](const Row* row) {
    return comparison.speedup(*row).value_or(Ratio{1, 1e-9, 1e9});
  };
  double best_low = 1;
  for (const Row* row : rows) best_low = std::max(best_low, row->is_choice() ? ratio_of(row).low : 1);
  std::erase_if(rows, [&, has_rivals = rows.size() > 1](Row* row) {
    const Ratio ratio = ratio_of(row);
    const double precision = comparison.goal.precision;
    const bool precise = ratio.half_width() <= precision;
    // Stopping as soon as an interval leaves 1 would catch chance results. So a loser must be
    // behind by half its interval again.
    const double slack = std::exp(ratio.half_width());
    const bool clear = ratio.high * slack < 1 || ratio.low / slack > 1;
    row->dropped = !precise && clear && ratio.high < best_low && has_rivals && row->is_choice();
    return row->dropped || comparison.verdict(*row) == Verdict::kSame || (precise && clear) ||
           ratio.half_width() <= precision / 2;
  });
}

}  // namespace

void settle(Comparison& comparison, Rounds& rounds, const Rows& all, size_t least_rounds) {
  const size_t runs = comparison.method.runs;
  for (Rows rows = all; comparison.rounds < (runs > 0 ? runs : kMostRounds);) {
    if (comparison.rounds <= 1) rows = all;
    std::erase_if(rows, std::mem_fn(&Row::is_disqualified));
    comparison.seconds_per_round = rounds.cost_of_round(comparison.baseline(), rows);
    const bool is_late = runs == 0 && comparison.seconds_per_round > rounds.runner.time_left();
    if (comparison.rounds >= least_rounds && (rows.empty() || is_late)) return;
    rounds.play(comparison.rows[0], rows);
    if (runs == 0 && comparison.rounds >= kRoundsBeforeStopping) retire_finished(comparison, rows);
  }
}

void compare_all(Comparison& comparison, Rounds& rounds) {
  rounds.run_baseline_once();
  rounds.study_baseline();
  Rows rows;
  for (size_t index = 1; index < comparison.rows.size(); ++index)
    rounds.vet(*rows.emplace_back(&comparison.rows[index]));
  rounds.warm_up(rows);
  settle(comparison, rounds, rows, 3);
}

}  // namespace allocswap
