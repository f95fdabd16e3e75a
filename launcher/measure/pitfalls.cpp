#include "launcher/measure/pitfalls.h"

#include <algorithm>

#include "launcher/measure/fixed_length.h"

namespace allocswap {
namespace {

using namespace parameters;

// The machine wanders too, so the change must be large, and hold between each pair of thirds.
std::optional<double> steady_change(const std::vector<double>& times) {
  const ptrdiff_t third = std::ssize(times) / 3;
  if (third < 2) return std::nullopt;
  const auto [first_low, first_high] = std::minmax_element(times.begin(), times.begin() + third);
  const auto [last_low, last_high] = std::minmax_element(times.end() - third, times.end());
  const double first = median({times.begin(), times.begin() + third});
  const double middle = median({times.begin() + third, times.end() - third});
  const double last = median({times.end() - third, times.end()});
  const bool rises = last > kLargeChange * first && *first_high < middle && middle < *last_low;
  const bool falls = first > kLargeChange * last && *first_low > middle && middle > *last_high;
  return rises || falls ? std::optional(last / first) : std::nullopt;
}

}  // namespace

bool skips_the_work(const RunResult& first, const RunResult& second) {
  const auto fell = [](double before, double after) {
    return after < kFarLess * before && before - after > kNoticeableSeconds;
  };
  return fell(first.seconds, second.seconds) && (fell(first.use.user_seconds, second.use.user_seconds) ||
                                                 (first.idle_share > 0.5 && !first.waited_for_disk));
}

std::vector<Pitfall> find_pitfalls(const Comparison& comparison) {
  const Row& baseline = comparison.baseline();
  std::vector<Pitfall> found;
  if (baseline.runs.empty()) return found;
  const double seconds = baseline.typical(kTime);
  const double computing = baseline.typical(kCpuTime) / seconds;
  const auto in_every_run = [&](auto condition) {
    return std::all_of(baseline.runs.begin(), baseline.runs.end(), condition);
  };
  if (!comparison.goal_metric().is_fair)
    found.push_back({Pitfall::kFixedLength, comparison.first_run->seconds});
  if (in_every_run(
          [](const RunResult& run) { return run.cpu_seconds_under_load < kIdleShare * run.seconds; }))
    found.push_back({Pitfall::kIdleServer});
  if (comparison.traits.is_timed_whole && comparison.goal_metric().unit == RunMetric::kSeconds) {
    if (seconds < kTooShortSeconds) {
      found.push_back({Pitfall::kTooShort, seconds});
    } else if (computing < kLittleComputing &&
               !in_every_run([](const RunResult& run) { return run.idle_share < 0.5; })) {
      found.push_back({Pitfall::kMostlyWaits, computing});
    } else if (has_fixed_length(comparison)) {
      found.push_back({Pitfall::kFixedLength, seconds});
    }
  }
  if (in_every_run([](const RunResult& run) { return run.left_running; }))
    found.push_back({Pitfall::kLeavesWork});
  if (in_every_run([](const RunResult& run) { return run.wait_status != 0; }))
    found.push_back({Pitfall::kAlwaysFails, static_cast<double>(exit_code_of(baseline.runs[0].wait_status))});
  if (const auto change = steady_change(baseline.values(kTime)); change && !comparison.traits.is_timed_warm)
    found.push_back({Pitfall::kRunsChange, *change});
  return found;
}

}  // namespace allocswap
