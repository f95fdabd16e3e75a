#pragma once

#include <utility>
#include <vector>

namespace allocswap {

// Bytes over time. Between its points it is straight.
struct Curve {
  std::vector<double> seconds = {}, bytes = {};  // Time rises strictly.
  double sample_bytes = 0;                       // What one sample stands for, or 0 if the curve is exact.

  void add(double time, double amount) { seconds.push_back(time), bytes.push_back(amount); }
  // It must have a point.
  [[nodiscard]] double at(double time) const;
};

std::vector<std::pair<double, double>> points_of(const Curve& curve);

}  // namespace allocswap
