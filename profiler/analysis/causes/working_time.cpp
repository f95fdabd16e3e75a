#include "profiler/analysis/causes/working_time.h"

#include <algorithm>

namespace allocswap {
namespace {

// A service does not leak while its load is off. A cache that is full still has work.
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

// A batch job works without a pause, and ends when it is done. So growth is a leak in a program that waits
// for its work, or in one that had to be stopped and frees nearly all that it allocates.
bool WorkingTime::is_service(const Rise& rise) const {
  const RunSummary& summary = evidence.profile.summary;
  double looks = 0, waits = 0;
  for (const MemorySample& moment : evidence.moments) {
    if (moment.seconds < rise.since || moment.seconds >= rise.until) continue;
    ++looks;
    waits += moment.waiting;
  }
  const double allocated = static_cast<double>(total_counts(summary.processes).allocated_bytes());
  const Curve heap = evidence.curve_of(&MemorySample::given_bytes, last);
  const double kept = std::max(rise.bytes.value, heap.bytes.back() - heap.at(rise.since));
  return waits >= std::max(0.3 * looks, 2.0) || ((summary.was_stopped || !summary.exit_code) &&
                                                 kept < 0.1 * allocated * (1 - rise.since / rise.until));
}

Cause::Doubt WorkingTime::doubt_about(const Rise& rise) const {
  constexpr double kShortestForLeak = 0.8;
  if (!evidence.profile.has_site_history) return Cause::kNoSiteHistory;
  if (rise.until < 0.7 * evidence.end().seconds) return Cause::kWentIdle;
  if (!is_service(rise)) return Cause::kNeverPaused;
  if (rise.is_slowing) return Cause::kSlowing;
  return rise.until < kShortestForLeak ? Cause::kShortRun : Cause::kNone;
}

std::optional<Rise> WorkingTime::rise_of(const Curve& curve, double least) const {
  const std::optional<Rise> rise =
      find_rise(curve, std::max(least, least_rise_beside(evidence.end().resident())));
  return rise && (rise->until > 0.85 * evidence.end().seconds || is_service(*rise)) ? rise : std::nullopt;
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

void add_fastest(std::vector<Cause>& causes, std::vector<Cause> found, size_t most) {
  const auto grown = [](const Cause& cause) { return cause.rise.value_or(Rise{}).bytes.value; };
  std::stable_sort(found.begin(), found.end(),
                   [&](const Cause& left, const Cause& right) { return grown(left) > grown(right); });
  for (const Cause& cause : std::span(found).first(std::min(most, found.size()))) {
    if (grown(cause) >= grown(found[0]) / 20) causes.push_back(cause);
  }
}

}  // namespace allocswap
