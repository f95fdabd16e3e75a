#include "launcher/measure/statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <boost/math/distributions/students_t.hpp>

namespace allocswap {

double Ratio::half_width() const { return std::log(high / low) / 2; }

std::optional<Ratio> estimate_ratio(std::vector<double> logs, double risk) {
  const size_t count = logs.size();
  if (count < 2) return std::nullopt;
  // With few rounds, trimming would cost more degrees of freedom than it could repay.
  const size_t trimmed = count < 8 ? 0 : count / 6;
  std::sort(logs.begin(), logs.end());
  const auto kept = static_cast<double>(count - 2 * trimmed);
  const double centre = std::accumulate(logs.data() + trimmed, logs.data() + count - trimmed, 0.0) / kept;
  const double least = logs[trimmed];
  const double most = logs[count - 1 - trimmed];
  for (double& value : logs) value = std::clamp(value, least, most);
  const double error =
      standard_deviation(logs) * std::sqrt(static_cast<double>(count - 1) / (kept * (kept - 1)));
  using Fast = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  const boost::math::students_t_distribution<double, Fast> distribution(kept - 1);
  const double margin = std::min(error * quantile(complement(distribution, risk / 2)), 20.0);
  return Ratio{std::exp(centre), std::exp(centre - margin), std::exp(centre + margin)};
}

double mean(const std::vector<double>& values) {
  return values.empty()
             ? 0
             : std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double median(std::vector<double> values) {
  if (values.empty()) return 0;
  std::sort(values.begin(), values.end());
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

double standard_deviation(const std::vector<double>& values) {
  if (values.size() < 2) return 0;
  const double centre = mean(values);
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  return std::sqrt(squares / static_cast<double>(values.size() - 1));
}

}  // namespace allocswap
