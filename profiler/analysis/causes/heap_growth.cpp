// Live bytes that keep rising, at a site or in the whole heap.
#include <algorithm>

#include "profiler/analysis/causes/working_time.h"

namespace allocswap {
namespace {

// From the means of the first and the last third, so that swings cancel.
double gain_during(const Rise& rise, const Curve& curve) {
  constexpr int kPoints = 12;
  double gain = 0;
  for (int point = 0; point <= kPoints; ++point) {
    const double step = (rise.until - rise.since) / 3 * point / kPoints;
    gain += curve.at(std::lerp(rise.since, rise.until, 2.0 / 3) + step) - curve.at(rise.since + step);
  }
  return 1.5 * gain / (kPoints + 1);
}

// A site's blocks may only take the place of others: in a heap that has come to stand still, or of those
// from before we attached.
bool is_turnover(const WorkingTime& time, const Rise& rise, const Curve& heap) {
  const Evidence& evidence = time.evidence;
  if (evidence.profile.summary.is_attached) {
    const Curve anonymous = evidence.curve_of(&MemorySample::anonymous, time.last);
    return std::max(gain_during(rise, heap), gain_during(rise, anonymous)) < rise.bytes.value / 2;
  }
  // Its lowest points leave out the work in hand.
  const auto from = [&](double share) {
    return heap.bytes.begin() + moment_at(evidence.profile.moments, std::lerp(rise.since, rise.until, share));
  };
  const double earlier = *std::min_element(from(2.0 / 3), from(5.0 / 6) + 1);
  const double later = *std::min_element(from(5.0 / 6), heap.bytes.end());
  return std::abs(later - earlier) < rise.bytes.value / 24;
}

// After attaching, the total misses frees through pointers that were copied before. The samples do not.
bool is_borne_out(const WorkingTime& time, const Rise& rise) {
  const Profile& profile = time.evidence.profile;
  return !profile.summary.is_attached ||
         gain_during(rise, time.evidence.curve_of_site(profile.total(), time.last)) > rise.bytes.value / 2;
}

std::vector<Cause> find_rising_sites(const WorkingTime& time) {
  constexpr double kLeastRise = 64.0 * kKiB;
  constexpr size_t kMostSites = 3;
  const auto& [evidence, last] = time;
  const Profile& profile = evidence.profile;
  const Curve heap = evidence.curve_of(&MemorySample::given_bytes, last);
  std::vector<Cause> leaks, others, causes;
  const auto add = [&](Cause cause, const Rise& rise) {
    cause.rise = rise;
    cause.doubt = time.doubt_about(rise);
    if (cause.doubt != Cause::kNone) cause.kind = Cause::kGrowing;
    (cause.doubt == Cause::kNone ? leaks : others).push_back(std::move(cause));
  };
  double by_sites = 0;
  for (const HotSpot& spot : evidence.spots) {
    if (spot.figures.bytes_at(last) < kLeastRise) continue;
    const std::optional<Rise> rise = time.rise_of(evidence.curve_of_site(spot.figures, last), kLeastRise);
    if (!rise || is_turnover(time, *rise, heap)) continue;
    add({.kind = Cause::kLeak, .bytes = spot.figures.bytes_at(last), .spot = spot}, *rise);
    by_sites += rise->rate().value;
  }
  // The whole heap is exact, and shows what is spread too thinly for the samples.
  if (const auto rise = time.rise_of(heap, 2 * kLeastRise);
      rise && !profile.is_filtered && by_sites < rise->rate().value / 3 && is_borne_out(time, *rise)) {
    Cause cause{
        .kind = Cause::kLeak,
        .bytes = profile.summary.is_attached ? profile.leaked().value : evidence.moments[last].live_bytes};
    evidence.blame_fastest_site(cause, *rise, last);
    cause.is_spread = cause.is_spread || by_sites > 0;
    if (!cause.is_spread && cause.spot) cause.bytes = cause.spot->figures.bytes_at(last);
    add(std::move(cause), *rise);
  }
  add_fastest(causes, std::move(leaks), kMostSites);
  add_fastest(causes, std::move(others), 1);
  return causes;
}

}  // namespace

std::vector<Lead> find_heap_growth(const Evidence& evidence) {
  return find_while_working(evidence, find_rising_sites);
}

}  // namespace allocswap
