// Decides who runs in each round of a search, and who leads. The leader plays every round. Beside it
// play the rows that could still beat it, and the untried specs that are one step from a good one.
#pragma once

#include "launcher/compare/race.h"
#include "launcher/tune/candidates.h"
#include "launcher/tune/goal.h"
#include "launcher/tune/scoreboard.h"

namespace allocswap {

// It points into the comparison's rows, and so must not outlive their removal.
class Contest {
 public:
  using Rows = Race::Rows;

  Contest(Comparison& comparison, const SearchSpace& space, const Goal& goal, const Habits& habits);

  // Plays one round that ends before `deadline`. False if there is no time, or nothing left to learn.
  bool play_round(Race& race, double deadline);
  // Null if the search has no spec to try.
  Row* first_opening();

  [[nodiscard]] const Row& leader() const { return *leader_; }
  [[nodiscard]] const Scoreboard& scoreboard() const { return scoreboard_; }
  [[nodiscard]] size_t tried() const;
  // On the goal's own measure.
  [[nodiscard]] double gain_over_stock(const Row& row) const;
  // The rows other than stock that have played and keep the limits, best first.
  [[nodiscard]] std::vector<const Row*> ranking() const;

 private:
  // `hope` is the most by which the spec could plausibly be ahead.
  struct Prospect {
    Spec spec;
    double hope;
  };

  [[nodiscard]] Row& stock() const { return comparison_.rows[0]; }
  [[nodiscard]] Row* find_row(const Spec& spec) const;
  Row& row_for(const Spec& spec);
  [[nodiscard]] bool has_played(const Row& row) const;
  [[nodiscard]] bool is_tried(const Spec& spec) const;

  [[nodiscard]] Gap gap(const Row& row, const Row& other) const;
  [[nodiscard]] Gap net_gap(const Row& row, const Row& other) const;
  [[nodiscard]] Gap room_to_slow_down(const Row& row) const;
  [[nodiscard]] bool keeps_limits(const Row& row) const;
  [[nodiscard]] double hope_of(const Row& row) const;

  [[nodiscard]] std::vector<const Row*> best_of_each_backend() const;
  [[nodiscard]] std::vector<Prospect> untried_prospects(double runs_left) const;
  Rows pick_field(double runs_left);
  [[nodiscard]] double claim_to_lead(const Row& row) const;
  void elect_leader();

  Comparison& comparison_;
  const SearchSpace& space_;
  const Goal& goal_;
  Habits habits_;
  double tolerance_;
  std::vector<Spec> openings_;
  Scoreboard scoreboard_;
  Row* leader_;
};

}  // namespace allocswap
