// Whatever is compared: a command, a server, or any other thing that can be run in rounds.
#pragma once

#include "launcher/measure/comparison.h"

namespace allocswap {

// In seconds.
class Costs {
 public:
  virtual ~Costs() = default;

  [[nodiscard]] virtual double time_left() const = 0;
  // With its part of what a typical round costs as a whole.
  [[nodiscard]] virtual double cost_of(const Row& row) const = 0;
  [[nodiscard]] virtual double cost_of_round(const Row& reference, const Rows& rows) const = 0;
};

// It appends all that it finds to the comparison's log. Any call may throw Interrupted.
class Workload : public Costs {
 public:
  // These two come first. One makes the runs that the plan rests on, and the other finds the traits and the
  // schedule.
  virtual void plan() = 0;
  virtual void study() = 0;
  // Before a row's first round. It is disqualified if something stands in its way.
  virtual void admit(const Row& row) = 0;
  // Before a search confirms this row, which its screen's schedule may not suit.
  virtual void admit_finalist(const Row& row) = 0;
  // One run of each, in place of which it may disqualify a row or change the schedule.
  virtual void play(Round::Purpose purpose, const Row& reference, Rows rows) = 0;
  // Takes over what an earlier comparison of the same variants found.
  virtual void resume(const std::vector<Event>& earlier) = 0;
};

}  // namespace allocswap
