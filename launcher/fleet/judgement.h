// From a fleet's history to what to deploy.
#pragma once

#include "launcher/fleet/fleet.h"
#include "launcher/measure/comparison.h"

namespace allocswap::fleet {

// A figure of an arm, where less is better.
struct Figure {
  double level = NAN;  // With a gain, it is what the arm would have had in the baseline's place.
  std::optional<Ratio> gain = {};
  Verdict verdict = Verdict::kInconclusive;
};

struct Arm {
  // What keeps it from being recommended, whatever it gains.
  enum Objection { kNone, kNotSwapped, kDies, kMissing, kGrows, kSlowdown, kCostsMemory, kTooYoung };

  Figure cpu, memory;
  std::optional<Mean> growth;  // Bytes an hour, in the later half of each life.
  std::vector<std::pair<double, double>> bytes_by_age;
  size_t starts = 0, foreign_starts = 0, ends = 0;
  double seconds = 0;          // That its starts have lived, in all.
  double intended_starts = 0;  // By its share. 0 if that is not known.
  Objection objection = kNone;
  bool is_in_doubt = false;  // The objection is only a suspicion, which more starts may lift.

  [[nodiscard]] const Figure& figure_for(const Goal& goal) const {
    return goal.aim == Knob::kSpeed ? cpu : memory;
  }
  [[nodiscard]] double restarts_a_day() const {
    return static_cast<double>(ends) / seconds * parameters::kDay;
  }
};

struct Judgement {
  std::vector<Arm> arms;
  size_t choice = 0;
  // The most promising arm that is not settled, or 0, and how many times the starts so far would settle it.
  size_t open = 0;
  double times_the_starts = INFINITY;
  bool is_only_held_back = false;  // That arm is proven better, and waits for a doubt to lift.
  double life = 0;                 // The baseline's time from one restart to the next.
  size_t crossed_hosts = 0;        // Those that have been read under more than one arm.
};

Judgement judge(const Fleet& fleet, const Goal& goal);

}  // namespace allocswap::fleet
