// Memory that never passed through malloc, and keeps rising or is large.
#include <algorithm>

#include "profiler/analysis/causes/working_time.h"

namespace allocswap {
namespace {

std::vector<Cause> find_rising_parts(const WorkingTime& time) {
  constexpr double kLeastRise = 512.0 * kKiB;
  const Evidence& evidence = time.evidence;
  std::vector<Cause> found;
  const auto add = [&](const Curve& curve, MemorySample::Part part, const std::optional<HotSpot>& spot) {
    if (const auto rise = time.rise_of(curve, std::max(kLeastRise, evidence.end().resident() / 100)))
      found.push_back({Cause::kOutsideMalloc, curve.bytes.back(), rise, spot, false, part, false,
                       spot && evidence.has_stopped_allocating(spot->figures, *rise)});
  };
  for (const auto& [spot, bytes] : evidence.outline.mappings)
    add(evidence.curve_of_site(spot.figures, time.last), MemorySample::kMapped, spot);
  for (const MemorySample::Part part : MemorySample::kOutsideMalloc) {
    if (!evidence.profile.is_filtered() && (part != MemorySample::kMapped || found.empty()))
      add(evidence.curve_of_part(part, time.last), part, evidence.largest_mapping(part));
  }
  return largest_of(std::move(found));
}

}  // namespace

std::vector<Lead> find_outside_malloc(const Evidence& evidence) {
  std::vector<Lead> leads = find_while_working(evidence, find_rising_parts);
  const MemorySample& end = evidence.end();
  if (!evidence.profile.is_filtered() &&
      end.outside_malloc() >= std::max(kLeastToExplain, kShareToExplain * end.anonymous())) {
    leads.push_back(
        {evidence.largest_outside_malloc(std::nullopt), [all = end.outside_malloc()](const Cause& other) {
           return other.kind == Cause::kOutsideMalloc && other.rise && other.bytes > all / 4;
         }});
  }
  return leads;
}

}  // namespace allocswap
