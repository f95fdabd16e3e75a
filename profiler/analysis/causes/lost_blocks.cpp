// Blocks to which a census found no pointer.
#include "profiler/analysis/causes/evidence.h"

namespace allocswap {
namespace {

// Many programs lose a little as they start.
constexpr double kLeastLost = 1.0 * kMiB;

// From the history of the stacks that lose. What a process had when it ended stays counted, so that its
// successors add to it.
std::optional<Rise> rise_of_loss(const Evidence& evidence, const std::vector<uint32_t>& members) {
  SiteFigures sum{.history = std::vector<float>(evidence.moments.size())};
  for (const uint32_t member : members) {
    SiteFigures figures = evidence.profile.sites[member].figures;
    if (figures.census.lost_lately == 0) continue;
    figures.history.resize(evidence.moments.size());
    const auto share =
        static_cast<float>(figures.lost.value / std::max(figures.census.examined, figures.lost.value));
    for (float most = 0; float& bytes : figures.history) bytes = share * (most = std::max(most, bytes));
    sum += figures;
  }
  const Curve curve = evidence.curve_of_site(sum, SIZE_MAX);
  const size_t until = std::max_element(curve.bytes.begin(), curve.bytes.end()) - curve.bytes.begin();
  const double before = curve.at(curve.seconds[until] / 4);
  const size_t after_since =
      std::upper_bound(curve.bytes.begin(), curve.bytes.end(), before) - curve.bytes.begin();
  if (after_since == 0 || after_since > until) return std::nullopt;
  const double bytes = curve.bytes[until] - curve.bytes[after_since - 1];
  return Rise{curve.seconds[after_since - 1], curve.seconds[until], {bytes, bytes * curve.sample_bytes}};
}

Cause leak_at(const Evidence& evidence, const HotSpot& spot) {
  return {.kind = Cause::kLeak,
          .bytes = spot.figures.lost.value,
          .rise = rise_of_loss(evidence, spot.members),
          .spot = evidence.spots.with_callers(
              spot, [](const Profile::Site& site) { return site.figures.lost.value; }),
          .census = evidence.profile.census()};
}

}  // namespace

// One sample says too little of how much there is.
bool is_leak(const SiteFigures& figures, const Profile& profile) {
  const Estimate& lost = figures.lost;
  return profile.checks_leaks
             ? lost.value > 0
             : lost.value * lost.value >= 1.5 * lost.variance &&
                   (lost.value >= kLeastLost || figures.census.lost_lately >= kLeastRiseOfSite);
}

std::vector<Lead> find_lost_blocks(const Evidence& evidence) {
  const Profile& profile = evidence.profile;
  std::vector<Cause> causes;
  HotSpot all, largest;
  for (const HotSpot& spot : evidence.spots.all()) {
    if (spot.figures.lost.value == 0) continue;
    // The spot's own error bar has been widened for samples that were missed.
    SiteFigures figures;
    for (const uint32_t member : spot.members) figures += profile.sites[member].figures;
    if (is_leak(figures, profile)) causes.push_back(leak_at(evidence, spot));
    if (figures.lost.value > largest.figures.lost.value) largest = spot;
    all.figures += figures;
    all.members.insert(all.members.end(), spot.members.begin(), spot.members.end());
  }
  if (causes.empty() && is_leak(all.figures, profile)) {
    Cause& spread = causes.emplace_back(leak_at(evidence, largest));
    spread.bytes = all.figures.lost.value;
    spread.rise = rise_of_loss(evidence, all.members);
    spread.is_spread = true;
  }
  if (const double earlier = profile.census().lost_before_attaching;
      earlier >= kLeastLost && !profile.goes_by_sites())
    causes.push_back({Cause::kLeak, earlier});
  std::vector<Lead> leads;
  for (Cause& cause : largest_of(std::move(causes))) leads.push_back({std::move(cause)});
  return leads;
}

}  // namespace allocswap
