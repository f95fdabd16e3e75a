// The first stage: a few rounds of many specs, to find the one that is worth confirming. After the
// openings, the leader plays every round, beside the specs that could still beat it.
#pragma once

#include "launcher/measure/rounds.h"
#include "launcher/measure/scoreboard.h"

namespace allocswap {

class Screen;

// The specs on offer.
struct Field {
  std::vector<Spec> openings;  // The likeliest first.
  // Only a search has these: further specs to try, and rows worth showing beside the leader.
  std::function<std::vector<Spec>(const Screen&)> neighbours = {};
  std::function<Rows(const Screen&)> alternatives = {};

  [[nodiscard]] bool is_search() const { return neighbours != nullptr; }
};

// Of the program, from the baseline's counted run.
Habits habits_of(const Comparison& comparison);

// It points into the comparison's rows, and so must not be used after their removal.
class Screen {
 public:
  // The baseline must have been studied.
  Screen(Comparison& comparison, Rounds& rounds, const Field& field);

  // Plays one round within `seconds`. False if there is no time, or nothing left to learn.
  bool play_round(double seconds);
  // Takes in a round that has just been played, here or in the duel.
  void learn(const Row& reference, Rows rows);

  [[nodiscard]] Row& leader() const { return *leader_; }
  [[nodiscard]] const Scoreboard& speeds() const { return speeds_; }
  [[nodiscard]] Row* find_row(const Spec& spec) const;
  [[nodiscard]] bool is_tried(const Spec& spec) const;
  [[nodiscard]] bool keeps_limits(const Row& row) const;
  // On the goal's metric. The net gap also pays for each modifier, and for memory where that is weighed.
  [[nodiscard]] double gain_over_stock(const Row& row) const;
  [[nodiscard]] Gap net_gap(const Spec& spec, const Spec& other) const;
  // Of the row's rounds against stock. Memory that it saves counts as gain where that is weighed.
  [[nodiscard]] Forecast forecast(const Row& row) const;
  // The fresh rounds against stock that would prove the row's gain, with a useful interval.
  [[nodiscard]] double rounds_to_confirm(const Row& row) const;
  // The rows that have played and keep the limits, best first.
  [[nodiscard]] Rows ranking() const;

 private:
  [[nodiscard]] Row& stock() const { return comparison_.rows[0]; }
  Row& row_for(const Spec& spec);
  [[nodiscard]] Gap room_to_slow_down(const Row& row) const;
  [[nodiscard]] std::vector<Spec> challengers(double runs_left) const;
  Rows pick_rows(double runs_left);
  void elect_leader();

  Comparison& comparison_;
  Rounds& rounds_;
  const Field& field_;
  const Goal& goal_ = comparison_.goal;
  Scoreboard speeds_, memories_;
  const Scoreboard& scores_ = goal_.aim == Knob::kSpeed ? speeds_ : memories_;
  Row* leader_ = &stock();
};

}  // namespace allocswap
