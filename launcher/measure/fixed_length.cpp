#include "launcher/measure/fixed_length.h"

#include <algorithm>

namespace allocswap {
namespace {

using namespace parameters;

// People ask for lengths such as 300 ms, 2 s, 15 s or 2 minutes, and the program then needs a moment to end.
bool is_just_over_a_round_length(double seconds) {
  const double step = std::pow(10, std::floor(std::log10(seconds))) / 2;
  const double slack = kMomentToEnd + kClosestByChance * seconds;
  return std::fmod(seconds, step) < slack || (seconds >= 60 && std::fmod(seconds, 60) < slack);
}

double work_of(const RunResult& run) {
  return std::isnan(run.cpu_seconds_under_load) ? run.use.cpu_seconds() : run.cpu_seconds_under_load;
}

}  // namespace

bool has_fixed_length(const Comparison& comparison) {
  const std::optional<RunResult>& second = comparison.baseline().proof;
  if (second && second->load.has_fixed_length) return true;
  if (second && !std::isnan(second->load.requests))
    return std::abs(comparison.first_run->load.requests / second->load.requests - 1) > kRoundingOfACount;
  std::vector<double> times;
  for (const Row& row : comparison.rows) {
    if (row.is_choice())
      std::transform(row.runs.begin(), row.runs.end(), std::back_inserter(times), kTime.of);
  }
  if (times.empty()) return false;
  std::sort(times.begin(), times.end());
  if (comparison.schedule_reason.kind == ScheduleReason::kEndsByClock &&
      comparison.schedule_reason.variant.empty())
    return times[times.size() / 2] < kCloseToShortest * times[0];
  return times.size() >= kRoundsBeforeStopping && times[0] >= kNoticeableSeconds &&
         is_just_over_a_round_length(times[0]) &&
         times[times.size() * 3 / 4] < (1 + kClosestByChance) * times[0];
}

bool did_less_work(const RunResult& in_turns, const RunResult& alone) {
  return work_of(in_turns) < kLessWork * work_of(alone);
}

bool ended_on_time_with_less_work(const RunResult& in_turns, const RunResult& alone) {
  return did_less_work(in_turns, alone) && in_turns.span_seconds < kOnTime * alone.seconds;
}

}  // namespace allocswap
