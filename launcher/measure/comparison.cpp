#include "launcher/measure/comparison.h"

#include <algorithm>

namespace allocswap {

std::vector<double> Row::values(const RunMetric& metric) const {
  std::vector<double> all(runs.size());
  std::transform(runs.begin(), runs.end(), all.begin(), metric.of);
  return all;
}

std::vector<double> Row::log_ratios(const RunMetric& metric) const {
  std::vector<double> logs;
  for (size_t index = 0; index < partners.size(); ++index) {
    if (const double gain = metric.gain(runs[index], partners[index]); std::isfinite(gain))
      logs.push_back(gain);
  }
  return logs;
}

void Comparison::forget_runs() {
  for (Row& row : rows) {
    row.runs.clear();
    row.partners.clear();
    row.dropped = false;
  }
  rounds = 0;
  groups = 1;
}

std::optional<Ratio> Comparison::ratio(const Row& row, const RunMetric& metric) const {
  if (row.is_disqualified()) return std::nullopt;
  return is_baseline(row)
             ? Ratio{}
             : estimate_ratio(row.log_ratios(metric), risk / static_cast<double>(rows.size() - 1));
}

Verdict Comparison::verdict(const Row& row, const RunMetric& metric) const {
  if (row.is_disqualified())
    return row.failure ? Verdict::kFailed : row.obstacle ? Verdict::kNotSwapped : Verdict::kOutputDiffers;
  if (is_baseline(row)) return Verdict::kBaseline;
  const auto gain = ratio(row, metric);
  if (!gain) return Verdict::kInconclusive;
  if (gain->low >= 1 / (1 + goal.precision) && gain->high <= 1 + goal.precision) return Verdict::kSame;
  return gain->low > 1 ? Verdict::kFaster : gain->high < 1 ? Verdict::kSlower : Verdict::kInconclusive;
}

}  // namespace allocswap
