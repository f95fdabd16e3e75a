#include "profiler/analysis/causes/evidence.h"

#include <algorithm>
#include <map>

namespace allocswap {

Curve Evidence::curve_of_site(const SiteFigures& figures, size_t last) const {
  Curve curve =
      curve_of([&](const MemorySample& moment) { return figures.bytes_at(&moment - moments.data()); }, last);
  curve.sample_bytes =
      figures.bytes.value > 0 ? std::min(figures.bytes.variance / figures.bytes.value, 8.0 * kMiB) : 0;
  return curve;
}

bool Evidence::has_stopped_allocating(const SiteFigures& figures, const Rise& rise) const {
  const Curve allocated =
      curve_of([&](const MemorySample& moment) { return figures.allocated_by(&moment - moments.data()); });
  return !figures.allocated.empty() &&
         allocated.at(rise.until) - allocated.at(rise.since) < rise.bytes.value / 2;
}

void Evidence::blame(Cause& cause, const HotSpot& spot,
                     const std::function<double(const Profile::Site&)>& growth) const {
  cause.spot = spots.with_callers(spot, growth);
  std::map<uint32_t, double> by_holder;
  std::map<size_t, double> by_process;
  for (const uint32_t member : spot.members) {
    const Profile::Site& site = profile.sites[member];
    const double bytes = growth(site);
    by_holder[site.holder] += bytes;
    by_process[site.process] += bytes;
  }
  const auto largest_in = [](const auto& sums) {
    return *std::max_element(sums.begin(), sums.end(),
                             [](const auto& left, const auto& right) { return left.second < right.second; });
  };
  cause.census = profile.summary.processes[largest_in(by_process).first].census;
  cause.holder = profile.holders[largest_in(by_holder).first];
}

void Evidence::blame_fastest_site(Cause& cause, const Rise& rise, size_t last) const {
  const auto growth_of = [&](const SiteFigures& figures) {
    return figures.bytes_at(last) - curve_of_site(figures, last).at(rise.since);
  };
  double most = 0;
  const HotSpot* fastest = nullptr;
  for (const HotSpot& spot : spots.all()) {
    if (spot.figures.bytes_at(last) <= most) continue;
    const double grown = growth_of(spot.figures);
    if (grown > most) fastest = &spot;
    most = std::max(most, grown);
  }
  cause.census = profile.census();
  if (fastest != nullptr)
    blame(cause, *fastest, [&](const Profile::Site& site) { return growth_of(site.figures); });
  cause.is_spread = most < rise.bytes.value / 2;
}

Cause Evidence::largest_outside_malloc(const std::optional<Rise>& rise) const {
  const auto size_of = [&](MemorySample::Part part) {
    return end().parts[part] - (rise ? curve_of_part(part).at(rise->since) : 0);
  };
  const MemorySample::Part part =
      *std::max_element(MemorySample::kOutsideMalloc.begin(), MemorySample::kOutsideMalloc.end(),
                        [&](auto left, auto right) { return size_of(left) < size_of(right); });
  const std::optional<HotSpot> spot = largest_mapping(part);
  return {Cause::kOutsideMalloc,
          spot ? outline.mappings[0].second : end().parts[part],
          rise,
          spot,
          false,
          part,
          rise.has_value(),
          spot && rise && has_stopped_allocating(spot->figures, *rise)};
}

std::optional<HotSpot> Evidence::largest_mapping(MemorySample::Part part) const {
  if (part != MemorySample::kMapped || outline.mappings.empty()) return std::nullopt;
  return outline.mappings[0].first;
}

std::vector<Cause> largest_of(std::vector<Cause> causes) {
  constexpr size_t kMostOfKind = 8;
  std::stable_sort(causes.begin(), causes.end(),
                   [](const Cause& left, const Cause& right) { return left.size() > right.size(); });
  causes.erase(causes.begin() + std::min(causes.size(), kMostOfKind), causes.end());
  return causes;
}

void keep_largest_shares(Cause& cause) {
  constexpr size_t kMostShares = 3;
  auto& shares = cause.shares;
  std::stable_sort(shares.begin(), shares.end(),
                   [](const auto& left, const auto& right) { return left.second > right.second; });
  while (shares.size() > kMostShares || (shares.size() > 1 && shares.back().second < shares[0].second / 20))
    shares.pop_back();
}

}  // namespace allocswap
