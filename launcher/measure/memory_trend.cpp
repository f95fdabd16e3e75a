#include "launcher/measure/memory_trend.h"

#include <algorithm>

#include "launcher/measure/parameters.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

constexpr int kWindows = parameters::kWindowsOfACurve;
constexpr double kHour = 3600;

double window_seconds(const MemoryHistory& history) {
  return (history.load_end - history.load_start) / (2 * kWindows);
}

std::vector<double> window_means(const MemoryHistory& history) {
  std::vector<double> means;
  for (int window = kWindows; window < 2 * kWindows; ++window) {
    const double start = history.load_start + window * window_seconds(history);
    double earlier = history.curve.front().bytes;
    std::vector<double> inside;
    for (const MemoryPoint& point : history.curve) {
      if (point.seconds < start) earlier = point.bytes;
      if (point.seconds >= start && point.seconds < start + window_seconds(history))
        inside.push_back(point.bytes);
    }
    means.push_back(inside.empty() ? earlier : mean(inside));
  }
  return means;
}

// The last quarter of the load's time is well above the quarter before, and that above the one before it.
// The troughs must rise as well as the peaks, or it may be no more than a sawtooth.
bool rises_steeply(const MemoryHistory& history) {
  std::array<double, 4> highest{}, lowest{NAN, NAN, NAN, NAN};
  for (const MemoryPoint& point : history.curve) {
    const double quarter = 4 * (point.seconds - history.load_start) / (history.load_end - history.load_start);
    if (!(quarter >= 0 && quarter < 4)) continue;
    const auto index = static_cast<size_t>(quarter);
    highest[index] = std::max(highest[index], point.bytes);
    lowest[index] = std::fmin(lowest[index], point.bytes);
  }
  const auto rises = [](const std::array<double, 4>& bytes) {
    return bytes[1] > 0 && bytes[2] > bytes[1] && bytes[3] > std::max(bytes[2] * 1.03, bytes[2] + kMiB);
  };
  return rises(highest) && rises(lowest);
}

}  // namespace

Mean memory_level(const MemoryHistory& history) { return estimate_mean(window_means(history)); }

// Memory wanders, and keeps what it has gained. A line fitted to it would take that for a trend, so the
// interval comes from the steps between windows.
Mean memory_growth(const std::vector<RunResult>& runs) {
  std::vector<double> rates;
  for (const RunResult& run : runs) {
    const std::vector<double> means = window_means(*run.history);
    for (size_t index = 1; index < means.size(); ++index)
      rates.push_back((means[index] - means[index - 1]) * kHour / window_seconds(*run.history));
  }
  return estimate_mean(rates);
}

bool is_still_growing(const std::vector<RunResult>& runs) {
  if (runs.back().is_soak()) {
    const Mean growth = memory_growth(runs);
    const double gained = growth.value * kWindows * window_seconds(*runs.back().history) / kHour;
    if (growth.value > growth.margin && gained > kMiB) return true;
  }
  return 2 * std::count_if(runs.begin(), runs.end(),
                           [](const RunResult& run) { return rises_steeply(*run.history); }) >
         std::ssize(runs);
}

}  // namespace allocswap
