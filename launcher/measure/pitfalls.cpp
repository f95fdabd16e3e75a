#include "launcher/measure/pitfalls.h"

#include <algorithm>

namespace allocswap {
namespace {

// Noise can double a time, but hardly triples it.
constexpr double kFarLess = 1.0 / 3;
// A smaller difference could be one hiccup of the machine.
constexpr double kNoticeableSeconds = 0.1;
// Starting a process and loading an allocator take about a millisecond.
constexpr double kTooShortSeconds = 0.01;
constexpr double kLittleComputing = 0.25;
// Timers alone can take this share of a processor.
constexpr double kIdleServer = 0.003;

// People ask for lengths such as 300 ms, 2 s, 15 s or 2 minutes, and the program then needs a moment to end.
bool is_just_over_a_round_length(double seconds) {
  const double step = std::pow(10, std::floor(std::log10(seconds))) / 2;
  const double slack = 0.005 + 0.01 * seconds;
  return std::fmod(seconds, step) < slack || (seconds >= 60 && std::fmod(seconds, 60) < slack);
}

// The machine wanders too, so the change must be large, and hold between each pair of thirds.
std::optional<double> steady_change(const std::vector<double>& times) {
  constexpr double kLargeChange = 1.5;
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

bool has_fixed_length(const Comparison& comparison) {
  constexpr double kClosestByChance = 0.01;
  std::vector<double> times;
  for (const Row& row : comparison.rows) {
    for (const double seconds : row.is_choice() ? row.values(kTime) : std::vector<double>())
      times.push_back(seconds);
  }
  if (times.empty()) return false;
  std::sort(times.begin(), times.end());
  if (comparison.schedule_reason.kind == ScheduleReason::kEndsByClock &&
      comparison.schedule_reason.variant.empty())
    return times[times.size() / 2] < 1.1 * times[0];
  return times.size() >= 6 && times[0] >= kNoticeableSeconds && is_just_over_a_round_length(times[0]) &&
         times[times.size() * 3 / 4] < (1 + kClosestByChance) * times[0];
}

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
  if (comparison.is_server) {
    if (!comparison.goal_metric().is_fair)
      found.push_back({Pitfall::kFixedLength, comparison.first_run->seconds});
    if (in_every_run(
            [](const RunResult& run) { return run.cpu_seconds_under_load < kIdleServer * run.seconds; }))
      found.push_back({Pitfall::kIdleServer});
  } else if (comparison.goal_metric().unit == RunMetric::kSeconds) {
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
  if (const auto change = steady_change(baseline.values(kTime)); change && !comparison.is_side_by_side())
    found.push_back({Pitfall::kRunsChange, *change});
  return found;
}

}  // namespace allocswap
