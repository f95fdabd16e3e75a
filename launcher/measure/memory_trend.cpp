#include "launcher/measure/memory_trend.h"

#include <algorithm>

#include "launcher/measure/parameters.h"
#include "profiler/analysis/rise.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

using namespace parameters;

// The means of equal windows of the time under load, each at its end.
Curve smoothed(const MemoryHistory& history, int windows = 2 * kWindowsOfACurve) {
  const Curve& polled = history.curve;
  const double length = (history.load_end - history.load_start) / windows;
  const auto first_at = [&](double time) {
    return polled.bytes.begin() +
           (std::lower_bound(polled.seconds.begin(), polled.seconds.end(), time) - polled.seconds.begin());
  };
  Curve curve;
  for (int window = 0; window < windows; ++window) {
    const double start = history.load_start + window * length;
    const std::vector<double> inside(first_at(start), first_at(start + length));
    curve.add((window + 1) * length, inside.empty() ? polled.at(start) : mean(inside));
  }
  return curve;
}

bool rises(const RunResult& run) {
  const Curve curve = smoothed(*run.history, kMostMoments);  // As many points as a profile's curves have.
  return find_rise(curve, std::max(kLeastGrowth, least_rise_beside(curve.bytes.back()))).has_value();
}

}  // namespace

Mean memory_level(const MemoryHistory& history) {
  const std::vector<double> means = smoothed(history).bytes;
  return estimate_mean({means.end() - kWindowsOfACurve, means.end()});
}

// Memory wanders, and keeps what it has gained. A line fitted to it would take that for a trend, so the
// interval comes from the steps between windows.
Mean memory_growth(const std::vector<RunResult>& runs) {
  constexpr double kHour = 3600;
  std::vector<double> rates;
  for (const RunResult& run : runs) {
    const Curve curve = smoothed(*run.history);
    for (size_t index = kWindowsOfACurve + 1; index < curve.bytes.size(); ++index)
      rates.push_back((curve.bytes[index] - curve.bytes[index - 1]) * kHour / curve.seconds[0]);
  }
  return estimate_mean(rates);
}

bool ended_on_the_way_up(const RunResult& run) {
  return run.history && !run.is_soak() &&
         run.held_bytes >= kNothingGivenBack * smoothed(*run.history).bytes.back() && rises(run);
}

bool is_still_growing(const std::vector<RunResult>& runs) {
  const auto grows = [](const RunResult& run) {
    return run.is_soak() ? rises(run) : ended_on_the_way_up(run);
  };
  return 2 * std::count_if(runs.begin(), runs.end(), grows) > std::ssize(runs);
}

}  // namespace allocswap
