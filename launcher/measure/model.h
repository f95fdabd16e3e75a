// What the rounds have shown about one metric.
//
// A minute allows few runs of each spec, so specs share what they have in common. The logarithm of a
// run's figure is taken as a sum: its backend, each modifier, each modifier on that backend, a rest for
// the spec itself, the round, and noise. That also gives a forecast for a spec that has not run.
//
// Lockstep cannot cancel the cost of fresh huge pages, which on a virtual machine swings severalfold
// from round to round. It hits all specs that use them at once, and so is one more term of the round.
#pragma once

#include <cmath>

#include "launcher/measure/kalman_filter.h"
#include "launcher/measure/setup.h"

namespace allocswap {

// How far one spec is ahead of another, as a logarithm. Specs are picked for their luck too, so this is
// never reported as a result.
struct Gap {
  double gain = 0;
  double error = 0;

  [[nodiscard]] double at_best() const { return gain + 2 * error; }
  [[nodiscard]] double at_worst() const { return gain - 2 * error; }
};

class Model {
 public:
  // What to expect before any run. The two kinds of noise are then adjusted to what is seen.
  struct Expectations {
    std::string own_backend = {};
    HugePages huge_pages = {};
    Strings weighty_modifiers = {};
    // These defaults are for memory.
    double effects = parameters::kEffectsOnMemory;
    double noise = parameters::kMemoryNoise;  // Of one run.
    double huge_page_noise = parameters::kLeastHugePageNoise;
  };
  // How far a run was ahead of its round's reference, as a logarithm.
  struct Score {
    Spec spec;
    double score;
  };

  Model();
  explicit Model(Expectations expected);

  void learn(const std::vector<Score>& round);
  [[nodiscard]] size_t rounds_of(const Spec& spec) const;
  [[nodiscard]] Gap gap(const Spec& spec, const Spec& other) const;
  // The standard deviation of that gap in one round.
  [[nodiscard]] double noise_between(const Spec& spec, const Spec& other) const;

 private:
  // A variance that follows the surprises that it is to explain.
  struct Noise {
    double variance;
    double readings = 0;

    void adjust(double surprise, double expected_variance);
  };

  [[nodiscard]] Sum terms_of(const Spec& spec) const;
  [[nodiscard]] Term huge_page_term() const {
    return {"huge pages in this round", std::sqrt(huge_page_noise_.variance)};
  }
  void start_afresh();
  // False if this reading shows that the spec's only earlier one was disturbed.
  bool learn_score(const Spec& spec, double score, bool is_first_of_its_pages);
  // Returns the name of such a spec.
  std::optional<std::string> learn_round(const std::vector<Score>& round);

  Expectations expected_;
  std::vector<std::vector<Score>> history_;
  Noise noise_{}, huge_page_noise_{};
  KalmanFilter filter_;
  std::map<std::string, size_t> rounds_;
};

}  // namespace allocswap
