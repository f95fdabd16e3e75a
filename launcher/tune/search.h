// The search of `tune`: race the openings, turn the leaders' knobs, drop what does not pay, and confirm
// the winner on fresh rounds.
#pragma once

#include <map>

#include "launcher/compare/advice.h"
#include "launcher/compare/race.h"
#include "launcher/tune/candidates.h"

namespace allocswap {

struct Goal {
  Knob::Aim aim = Knob::kSpeed;
  double max_memory_bytes = INFINITY;
  double max_memory_growth = INFINITY;  // As a share of stock's peak.
  double max_slowdown = INFINITY;
  double budget = 300;
  size_t warmup = 0;
};

class Search {
 public:
  Search(Comparison& comparison, SearchSpace space, Goal goal)
      : comparison_(comparison), space_(std::move(space)), goal_(goal) {}

  void run(Race& race);
  // Leaves only the confirmed rows in the comparison, or after an interruption the best so far.
  Advice conclude();
  // "leader mimalloc+thp (1.21x), ", or nothing yet.
  [[nodiscard]] std::string describe_leader() const;

 private:
  using Rows = Race::Rows;
  // Against stock, as logarithms: above 0 is better. Biased upwards, so never reported as a result.
  struct Standing {
    double speed = 0, memory = 0, peak_bytes = 0;
  };

  Row& stock() { return comparison_.rows[0]; }
  Rows rows_for(const std::vector<Spec>& specs);
  [[nodiscard]] double merit(const Row* row) const;
  [[nodiscard]] double tolerance() const;
  [[nodiscard]] double memory_limit() const;
  [[nodiscard]] Rows ranked(Rows rows) const;
  Rows heat(Race& race, Row& reference, Rows rows, double deadline);
  Row* turn_knobs(Race& race, const Rows& leaders, double deadline);
  Row* simplify(Race& race, Row* best, double deadline);
  void confirm(Race& race);
  [[nodiscard]] bool meets_goal(const Row& row) const;

  Comparison& comparison_;
  SearchSpace space_;
  Goal goal_;
  Habits habits_;
  std::map<const Row*, Standing> standings_;
  Row* leader_ = nullptr;
  Strings finalists_;  // The intended winner first.
  size_t tried_ = 0;
  bool confirming_ = false;
};

}  // namespace allocswap
