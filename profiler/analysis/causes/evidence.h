// What a finder of causes may look at. To add a cause, write a finder and list it in diagnosis.cpp.
#pragma once

#include <functional>
#include <span>

#include "profiler/analysis/diagnosis.h"
#include "support/quantity.h"

namespace allocswap {

// Code, stacks and an allocator's own tables can account for this much.
inline constexpr double kLeastToExplain = 16.0 * kMiB;
// Of what is resident.
inline constexpr double kShareToExplain = 0.3;
inline constexpr double kLeastRiseOfSite = 64.0 * kKiB;

// A run up to the moment before the program began to free its memory for the exit.
struct Evidence {
  const Profile& profile;
  const HotSpots &spots, &mappings;
  const Diagnosis& outline;  // It has no causes yet.
  std::span<const MemorySample> moments;

  [[nodiscard]] const MemorySample& end() const { return moments.back(); }
  // Of the moments up to `last`, or else of all. `bytes_of` takes a moment.
  template <typename BytesOf>
  [[nodiscard]] Curve curve_of(BytesOf bytes_of, size_t last = SIZE_MAX) const {
    Curve curve;
    for (size_t index = 0; index < moments.size() && index <= last; ++index)
      curve.add(moments[index].seconds, std::invoke(bytes_of, moments[index]));
    return curve;
  }
  [[nodiscard]] Curve curve_of_part(MemorySample::Part part, size_t last = SIZE_MAX) const {
    return curve_of([&](const MemorySample& moment) { return moment.parts[part]; }, last);
  }
  [[nodiscard]] Curve curve_of_site(const SiteFigures& figures, size_t last) const;
  // The rise is of what had been allocated or mapped before it.
  [[nodiscard]] bool has_stopped_allocating(const SiteFigures& figures, const Rise& rise) const;
  // Gives the cause the spot, with the callers, the holder and the census of the sites that have most
  // `growth`.
  void blame(Cause& cause, const HotSpot& spot,
             const std::function<double(const Profile::Site&)>& growth) const;
  // Gives the cause the site that grew most from the start of its rise until the moment `last`.
  void blame_fastest_site(Cause& cause, const Rise& rise, size_t last) const;
  // The part outside malloc that grew most during `rise`, or else the largest.
  [[nodiscard]] Cause largest_outside_malloc(const std::optional<Rise>& rise) const;
  // Empty for any other part than the program's mappings.
  [[nodiscard]] std::optional<HotSpot> largest_mapping(MemorySample::Part part) const;
};

bool is_leak(const SiteFigures& figures, const Profile& profile);

// Of one kind, only so many are worth telling.
std::vector<Cause> largest_of(std::vector<Cause> causes);
void keep_largest_shares(Cause& cause);

// A finder knows nothing of what the others find.
struct Lead {
  Cause cause;
  // True for a cause beside which this one would only say the same thing less well.
  std::function<bool(const Cause& other)> yields_to = {};
};
using Finder = std::vector<Lead>(const Evidence& evidence);

}  // namespace allocswap
