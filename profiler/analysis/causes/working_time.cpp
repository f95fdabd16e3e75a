#include "profiler/analysis/causes/working_time.h"

#include <algorithm>

namespace allocswap {
namespace {

// A service does not grow while its load is off. A cache that is full still has work.
std::optional<size_t> start_of_idle_end(const Evidence& evidence) {
  constexpr double kIdleShare = 0.01, kLongestIdle = 0.7;
  if (!evidence.profile.has_site_history) return std::nullopt;
  const std::array work{evidence.curve_of(&MemorySample::calls),
                        evidence.curve_of(&MemorySample::cpu_seconds),
                        evidence.curve_of(&MemorySample::in_use)};
  const double whole = evidence.end().seconds;
  for (size_t index = Diagnosis::kFewestMoments; index + 1 < evidence.moments.size(); ++index) {
    const double time = evidence.moments[index].seconds;
    if (time > (1 - kLongestIdle) * whole && std::all_of(work.begin(), work.end(), [&](const Curve& done) {
          const double rate_before = std::max(done.at(time) - done.at(time / 2), 0.0) / (time / 2);
          return done.at(whole) - done.at(time) <= kIdleShare * rate_before * (whole - time);
        }))
      return index;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Rise> WorkingTime::rise_of(const Curve& curve, double least) const {
  return find_rise(curve, std::max(least, least_rise_beside(evidence.end().resident())));
}

std::vector<Lead> find_while_working(const Evidence& evidence,
                                     std::vector<Cause> (*find)(const WorkingTime&)) {
  std::vector<Lead> leads;
  if (!evidence.outline.shows_trend) return leads;
  for (Cause& cause : find({evidence, evidence.moments.size() - 1})) leads.push_back({std::move(cause)});
  const auto lasts_to_the_end = [end = evidence.end().seconds](const Cause& other) {
    return other.rises_steadily() && other.rise->until == end;
  };
  if (const std::optional<size_t> last = start_of_idle_end(evidence)) {
    for (Cause& cause : find({evidence, *last})) leads.push_back({std::move(cause), lasts_to_the_end});
  }
  return leads;
}

}  // namespace allocswap
