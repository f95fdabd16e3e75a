// Decides who runs in each round of a search, and who leads. The leader plays every round. Beside it
// play the specs that could still beat it: ones that have run, and ones a step away from a good one.
#pragma once

#include "launcher/measure/rounds.h"
#include "launcher/tune/candidates.h"
#include "launcher/tune/scoreboard.h"

namespace allocswap {

// It points into the comparison's rows, and so must not outlive their removal.
class Screen {
 public:
  // Stock must have had its lone run.
  Screen(Comparison& comparison, const SearchSpace& space);

  // Plays one round within `seconds`. False if there is no time, or nothing left to learn.
  bool play_round(Rounds& rounds, double seconds);
  // Null if the search has no spec to try.
  Row* first_opening();

  [[nodiscard]] const Row& leader() const { return *leader_; }
  [[nodiscard]] const Scoreboard& speeds() const { return speeds_; }
  [[nodiscard]] size_t tried() const;
  // On the goal's own metric.
  [[nodiscard]] double gain_over_stock(const Row& row) const;
  // The rows that have played and keep the limits, best first.
  [[nodiscard]] Rows ranking() const;

 private:
  [[nodiscard]] Row& stock() const { return comparison_.rows[0]; }
  // The allocator that the program has, with no modifier, is stock.
  [[nodiscard]] Spec as_run(const Spec& spec) const {
    return spec.text() == space_.own_backend ? Spec{} : spec;
  }
  [[nodiscard]] Spec as_searched(const Spec& spec) const {
    return spec.is_stock() ? Spec::of(space_.own_backend, {}) : spec;
  }
  [[nodiscard]] Row* find_row(const Spec& spec) const;
  Row& row_for(const Spec& spec);
  [[nodiscard]] bool is_tried(const Spec& spec) const;

  [[nodiscard]] Gap net_gap(const Spec& spec, const Spec& other) const;
  [[nodiscard]] Gap room_to_slow_down(const Row& row) const;
  [[nodiscard]] bool keeps_limits(const Row& row) const;

  [[nodiscard]] std::vector<Spec> neighbours() const;
  [[nodiscard]] std::vector<Spec> challengers(double runs_left) const;
  Rows pick_field(double runs_left);
  void elect_leader();

  Comparison& comparison_;
  const SearchSpace& space_;
  const Goal& goal_;
  double tolerance_;
  Habits habits_;
  std::vector<Spec> openings_;
  Scoreboard speeds_, memories_;
  const Scoreboard& scores_;  // The goal's.
  Row* leader_;
};

}  // namespace allocswap
