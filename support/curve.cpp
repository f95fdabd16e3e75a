#include "support/curve.h"

#include <algorithm>
#include <cmath>

namespace allocswap {

double Curve::at(double time) const {
  const size_t next = std::lower_bound(seconds.begin(), seconds.end(), time) - seconds.begin();
  if (next == 0 || next == seconds.size()) return next == 0 ? bytes.front() : bytes.back();
  return std::lerp(bytes[next - 1], bytes[next],
                   (time - seconds[next - 1]) / (seconds[next] - seconds[next - 1]));
}

std::vector<std::pair<double, double>> points_of(const Curve& curve) {
  std::vector<std::pair<double, double>> points;
  for (size_t index = 0; index < curve.seconds.size(); ++index)
    points.emplace_back(curve.seconds[index], curve.bytes[index]);
  return points;
}

}  // namespace allocswap
