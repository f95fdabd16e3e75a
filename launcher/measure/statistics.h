#pragma once

#include <optional>
#include <vector>

namespace allocswap {

// A ratio and its interval. Above 1 is better.
struct Ratio {
  double estimate = 1, low = 1, high = 1;

  // On the log scale, where it reads as a share: 0.01 is about 1% either way.
  [[nodiscard]] double half_width() const;
};

// From the logarithms of paired ratios: their trimmed mean, with Tukey and McLaughlin's interval, which
// a few disturbed rounds neither shift nor widen. It misses the truth with probability `risk`.
// Empty for fewer than two.
std::optional<Ratio> estimate_ratio(std::vector<double> logs, double risk);

// About the rounds that it takes to tell `effect` from nothing, where one round has this `noise`: those that
// bring the error down to a quarter of it.
inline double rounds_to_show(double effect, double noise) { return 16 * noise * noise / (effect * effect); }

double mean(const std::vector<double>& values);
double median(std::vector<double> values);
double standard_deviation(const std::vector<double>& values);

}  // namespace allocswap
