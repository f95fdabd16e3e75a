#include "launcher/compare/comparison.h"

#include <algorithm>
#include <cmath>

#include "support/quantity.h"

namespace allocswap {

const Measure kTime{"time", false, format_duration, [](const RunResult& run) { return run.seconds; }};
const Measure kCpuTime{"server CPU", false, format_duration,
                       [](const RunResult& run) { return run.use.cpu_seconds(); }};
const Measure kSystemTime{"system", false, format_duration,
                          [](const RunResult& run) { return run.use.system_seconds; }};
const Measure kFaults{"faults", false, format_count, [](const RunResult& run) { return run.use.faults(); }};
const Measure kPeakMemory{"peak memory", false, format_bytes,
                          [](const RunResult& run) { return run.use.peak_resident_bytes; }};
const Measure kMeanMemory{"mean memory", false, format_bytes,
                          [](const RunResult& run) { return run.mean_bytes; }};
const Measure kHeldMemory{"held memory", false, format_bytes,
                          [](const RunResult& run) { return run.held_bytes; }};

std::string_view name_of(Schedule schedule) {
  return std::array{"auto", "lockstep", "sequential"}[static_cast<size_t>(schedule)];
}

std::string_view name_of(Verdict verdict) {
  static constexpr std::array kNames{"baseline",     "faster", "slower",         "same",
                                     "inconclusive", "failed", "output-differs", "not-swapped"};
  return kNames[static_cast<size_t>(verdict)];
}

double Measure::gain(const RunResult& run, const RunResult& partner) const {
  const double growth = std::log(of(run) / of(partner));
  return higher_is_better ? growth : -growth;
}

std::vector<double> Row::values(const Measure& measure) const {
  std::vector<double> all(runs.size());
  std::transform(runs.begin(), runs.end(), all.begin(), measure.of);
  return all;
}

std::vector<double> Row::log_ratios(const Measure& measure) const {
  std::vector<double> logs;
  for (size_t index = 0; index < partners.size(); ++index) {
    if (const double gain = measure.gain(runs[index], partners[index]); std::isfinite(gain))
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

double Comparison::risk_per_row() const {
  return risk / static_cast<double>(std::max<size_t>(rows.size(), 2) - 1);
}

std::optional<Ratio> Comparison::ratio(const Row& row, const Measure& measure) const {
  if (row.disqualified) return std::nullopt;
  return &row == &rows[0] ? Ratio{} : estimate_ratio(row.log_ratios(measure), risk_per_row());
}

Verdict Comparison::verdict(const Row& row, const Measure& measure) const {
  if (row.disqualified) return *row.disqualified;
  if (&row == &rows[0]) return Verdict::kBaseline;
  const auto gain = ratio(row, measure);
  if (!gain) return Verdict::kInconclusive;
  if (gain->low >= 1 / (1 + precision) && gain->high <= 1 + precision) return Verdict::kSame;
  return gain->low > 1 ? Verdict::kFaster : gain->high < 1 ? Verdict::kSlower : Verdict::kInconclusive;
}

// An interval narrows with the square root of the rounds. It must either leave 1 or fit within the precision.
double Comparison::seconds_to_settle() const {
  double most_rounds = 0;
  for (const Row& row : rows) {
    if (verdict(row) != Verdict::kInconclusive || row.runs.size() < 2) continue;
    const std::vector<double> logs = row.log_ratios(measures[0]);
    const double effect = std::abs(mean(logs));
    const double needed_width = std::max(effect, precision - effect);
    const double spread = row.runs.size() < 10
                              ? 3.2 * standard_deviation(logs)
                              : speedup(row)->half_width() * std::sqrt(static_cast<double>(logs.size()));
    most_rounds =
        std::max({most_rounds, 3.0, std::pow(spread / needed_width, 2) - static_cast<double>(logs.size())});
  }
  return most_rounds * seconds_per_round;
}

}  // namespace allocswap
