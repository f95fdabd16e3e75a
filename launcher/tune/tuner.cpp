#include "launcher/tune/tuner.h"

#include <algorithm>

#include "launcher/measure/stopping.h"
#include "launcher/tune/screen.h"
#include "support/error.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

// One look at each opening, and a few rounds to confirm the best.
constexpr double kFewestRuns = 20;
constexpr double kFewestConfirmingRounds = 7;
// The confirming rounds get this share of the budget, and whatever the screen leaves.
constexpr double kLeastConfirmingShare = 0.2, kMostConfirmingShare = 0.45;
// The lead may yet pass to a rival that is this close.
constexpr double kCloseRival = 0.03;

class Tuner {
 public:
  Tuner(Comparison& comparison, Rounds& rounds, const SearchSpace& space)
      : comparison_(comparison), rounds_(rounds), screen_(comparison, space) {}

  // Returns the finalists, the intended winner first.
  Strings search() {
    Row* opening = screen_.first_opening();
    if (opening != nullptr) rounds_.vet(*opening);
    if (opening != nullptr && opening->obstacle) return {};
    while (screen_.play_round(rounds_, rounds_.runner.time_left() - time_to_confirm()))
      comparison_.candidates_tried = screen_.tried();
    const Row& leader = screen_.leader();
    Strings finalists{leader.variant.name};
    double round = rounds_.runner.cost_of(comparison_.baseline()) + rounds_.runner.cost_of(leader);
    for (const Row* row : alternatives()) {
      round += rounds_.runner.cost_of(*row);
      if (comparison_.is_baseline(leader) ||
          (rounds_to_confirm(leader) + 1) * round < rounds_.runner.time_left())
        finalists.push_back(row->variant.name);
    }
    return finalists;
  }

 private:
  [[nodiscard]] double rounds_to_confirm(const Row& row) const {
    if (comparison_.is_baseline(row)) return INFINITY;
    if (comparison_.goal.aim != Knob::kSpeed) return kFewestConfirmingRounds;
    return std::max(kFewestConfirmingRounds,
                    rounds_to_show(screen_.gain_over_stock(row),
                                   screen_.speeds().noise_between(row.variant.spec, Spec{})));
  }

  [[nodiscard]] double time_to_confirm() const {
    const Row& leader = screen_.leader();
    double rounds = rounds_to_confirm(leader);
    for (const Row* row : screen_.ranking()) {
      if (screen_.gain_over_stock(*row) > screen_.gain_over_stock(leader) - kCloseRival)
        rounds = std::max(rounds, rounds_to_confirm(*row));
    }
    const double budget = comparison_.method.budget;
    return std::clamp(
        (rounds + 1) * (rounds_.runner.cost_of(comparison_.baseline()) + rounds_.runner.cost_of(leader)),
        kLeastConfirmingShare * budget, kMostConfirmingShare * budget);
  }

  // What a user may prefer to the leader: the best row that gives up some of the goal for much of the other
  // thing, and the best that needs no library. If stock leads, the row that came nearest.
  [[nodiscard]] Rows alternatives() const {
    constexpr double kMuchLessMemory = 0.85, kLeastSaving = 8.0 * kMiB, kMuchFaster = 0.05;
    const Row& leader = screen_.leader();
    Rows ranking = screen_.ranking();
    std::erase(ranking, &leader);
    if (comparison_.is_baseline(leader))
      return {ranking.begin(), ranking.begin() + (ranking.empty() ? 0 : 1)};
    std::erase_if(ranking, [&](const Row* row) {
      return screen_.gain_over_stock(*row) < 4 * comparison_.goal.tolerance();
    });
    const auto trades = std::find_if(ranking.begin(), ranking.end(), [&](const Row* row) {
      return comparison_.goal.aim == Knob::kSpeed
                 ? row->typical(kPeakMemory) < kMuchLessMemory * leader.typical(kPeakMemory) - kLeastSaving
                 : screen_.speeds().gap(row->variant.spec, leader.variant.spec).gain > kMuchFaster;
    });
    const auto is_glibc = [](const Row* row) { return row->variant.spec.backend == glibc_backend().name; };
    const auto glibc =
        is_glibc(&leader) ? ranking.end() : std::find_if(ranking.begin(), ranking.end(), is_glibc);
    Rows rows;
    if (trades != ranking.end()) rows.push_back(*trades);
    if (glibc != ranking.end() && glibc != trades) rows.push_back(*glibc);
    return rows;
  }

  Comparison& comparison_;
  Rounds& rounds_;
  Screen screen_;
};

// The screen's rounds picked the finalists, and so flatter them.
void keep_only(Comparison& comparison, const Strings& finalists) {
  comparison.forget_runs();
  std::erase_if(comparison.rows, [&](const Row& row) {
    return !row.variant.spec.changes_nothing() && !row.is_disqualified() && !row.is_leader &&
           !contains(finalists, row.variant.name);
  });
}

}  // namespace

void tune(Comparison& comparison, Rounds& rounds, SearchSpace space) {
  Runner& runner = rounds.runner;
  runner.ends_runs_at_deadline = true;
  rounds.run_baseline_once();
  const double each = runner.cost_of(comparison.baseline());
  if (each * kFewestRuns > comparison.method.budget) {
    fail("one run takes ", format_duration(each), ", so a budget of ",
         format_duration(comparison.method.budget), " is too small; give --budget ",
         format_fixed(std::ceil(each * 3 * kFewestRuns), 0), "s or more, or use a shorter command");
  }
  rounds.study_baseline();
  rounds.warm_up({});
  space.own_backend = runner.executor.own_backend(comparison.baseline().variant);
  std::erase_if(space.backends, [&](const SearchSpace::Backend& backend) {
    Row row{{backend.start.text(), comparison.baseline().variant.command, backend.start}};
    row.obstacle = runner.executor.known_obstacle(row.variant);
    if (row.obstacle) comparison.rows.push_back(row);
    return row.obstacle.has_value();
  });
  comparison.candidates_tried = 0;
  try {
    keep_only(comparison, Tuner(comparison, rounds, space).search());
  } catch (...) {
    keep_only(comparison, {});
    throw;
  }
  // These rounds end on the clock, or once the intervals are narrow. So no risk need be set aside for
  // stopping at a lucky moment.
  comparison.risk = 0.05;
  Rows finalists;
  for (size_t index = 1; index < comparison.rows.size(); ++index)
    rounds.vet(*finalists.emplace_back(&comparison.rows[index]));
  settle(comparison, rounds, finalists, 2);
}

}  // namespace allocswap
