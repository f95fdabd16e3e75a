// Named unknowns that are jointly normal, and learn from noisy readings of their sums: a Kalman filter.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace allocswap {

// An unknown, counted `factor` times. Until it is first read, it is 0 give or take `spread`.
struct Term {
  std::string name;
  double spread;
  double factor = 1;
};
using Sum = std::vector<Term>;

Sum difference(Sum sum, const Sum& subtracted);

class KalmanFilter {
 public:
  struct Guess {
    double mean = 0, variance = 0;
  };

  [[nodiscard]] Guess guess(const Sum& sum) const;
  void learn(const Sum& sum, double reading, double noise_variance);
  // Makes the unknown less certain, and leaves its mean.
  void loosen(const Term& term, double variance);
  // Makes it a fresh unknown. What it has taught about the others stays.
  void renew(const Term& term);

 private:
  size_t index_of(const Term& term);

  std::map<std::string, size_t> indices_;
  std::vector<double> means_;
  std::vector<std::vector<double>> covariances_;
};

}  // namespace allocswap
