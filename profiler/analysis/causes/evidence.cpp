#include "profiler/analysis/causes/evidence.h"

#include <algorithm>

namespace allocswap {

Curve Evidence::curve_of_site(const SiteFigures& figures, size_t last) const {
  Curve curve =
      curve_of([&](const MemorySample& moment) { return figures.bytes_at(&moment - moments.data()); }, last);
  curve.sample_bytes =
      figures.bytes.value > 0 ? std::min(figures.bytes.variance / figures.bytes.value, 8.0 * kMiB) : 0;
  return curve;
}

void Evidence::blame_fastest_site(Cause& cause, const Rise& rise, size_t last) const {
  double most = 0;
  for (const HotSpot& spot : spots) {
    if (spot.figures.bytes_at(last) <= most) continue;
    const double grown = spot.figures.bytes_at(last) - curve_of_site(spot.figures, last).at(rise.since);
    if (grown > most) cause.spot = spot;
    most = std::max(most, grown);
  }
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
          rise ? Cause::kUneven : Cause::kNone};
}

std::optional<HotSpot> Evidence::largest_mapping(MemorySample::Part part) const {
  if (part != MemorySample::kMapped || outline.mappings.empty()) return std::nullopt;
  return outline.mappings[0].first;
}

}  // namespace allocswap
