// All of `tune`: share the budget between the contest and the confirming rounds, and give the answer.
#pragma once

#include "launcher/compare/advice.h"
#include "launcher/tune/contest.h"

namespace allocswap {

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
  [[nodiscard]] Row& stock() const { return comparison_.rows[0]; }
  [[nodiscard]] double rounds_to_confirm(const Row& row) const;
  [[nodiscard]] double time_to_confirm(const Race& race) const;
  [[nodiscard]] std::vector<const Row*> alternatives() const;
  void choose_finalists(const Race& race);
  void end_contest();
  void confirm(Race& race);
  [[nodiscard]] bool meets_goal(const Row& row) const;

  Comparison& comparison_;
  SearchSpace space_;
  Goal goal_;
  std::optional<Contest> contest_;
  Strings finalists_;  // The intended winner first.
  size_t tried_ = 0;
};

}  // namespace allocswap
