// The one ranking of a comparison's specs. The screen, the duel and the recommendation all go by it.
#pragma once

#include "launcher/measure/comparison.h"

namespace allocswap {

// It holds until the next event.
class Standings {
 public:
  // Every spec that has played, best first. Rows that play different rounds are ranked by the model.
  [[nodiscard]] const Rows& order() const { return order_; }
  // Those that the model knows to keep the limits, best first.
  [[nodiscard]] const Rows& contenders() const { return contenders_; }
  // The first of them, less each modifier whose gain is in doubt. Stock if there is none.
  [[nodiscard]] const Row& leader() const { return *leader_; }
  [[nodiscard]] bool is_contender(const Row& row) const { return contains(contenders_, &row); }

  // On the goal's metric. The net figures also pay for each modifier, for a rest, and for memory where that
  // is weighed.
  [[nodiscard]] double gain(const Row& row) const { return scores().gap(row.variant.spec, Spec{}).gain; }
  [[nodiscard]] double net_gain(const Row& row) const { return net_gap(row.variant.spec, Spec{}).gain; }
  [[nodiscard]] Gap net_gap(const Spec& spec, const Spec& other) const;
  [[nodiscard]] Gap room_to_slow_down(const Row& row) const;
  [[nodiscard]] size_t rounds_of(const Spec& spec) const { return scores().rounds_of(spec); }
  // Of the row's rounds against stock. Memory that it saves counts as gain where that is weighed.
  [[nodiscard]] Forecast forecast(const Row& row) const;
  // The fresh rounds against stock that would prove the row's gain, with a useful interval.
  [[nodiscard]] double rounds_to_confirm(const Row& row) const;

 private:
  friend Standings rank(const Comparison& comparison);
  explicit Standings(const Comparison& comparison)
      : comparison_(comparison), leader_(&comparison.baseline()) {}

  [[nodiscard]] const Model& scores() const {
    return comparison_.goal.aim == Knob::kSpeed ? comparison_.speeds : comparison_.memories;
  }
  void drop_idle_modifiers();
  void elect_leader();

  const Comparison& comparison_;
  Rows order_, contenders_;
  const Row* leader_;
};

Standings rank(const Comparison& comparison);

}  // namespace allocswap
