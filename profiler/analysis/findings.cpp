#include "profiler/analysis/findings.h"

#include <algorithm>

#include "profiler/analysis/costs.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

// Below these, curing the pattern would save less than about a millisecond.
constexpr double kFewestSmallGrowths = 200;
constexpr double kFewestTemporaries = 50'000;
// From this size glibc maps each block by itself, and unmaps it when it is freed.
constexpr double kLargeBlock = 128.0 * kKiB;
// Fewer large blocks than this are a program's start-up, and fewer bytes cost little.
constexpr double kFewestLargeBlocks = 8;
constexpr double kLeastChurn = 128.0 * kMiB;

// The spot with the highest score, if that reaches `least`.
template <typename Score>
const HotSpot* worst(const std::vector<HotSpot>& spots, double least, Score score) {
  const auto found = std::max_element(
      spots.begin(), spots.end(),
      [&](const HotSpot& left, const HotSpot& right) { return score(left.figures) < score(right.figures); });
  return found != spots.end() && score(found->figures) >= least ? &*found : nullptr;
}

const HotSpot* large_block_churn(const ResourceUse& use, const std::vector<HotSpot>& spots) {
  // If the allocator kept the blocks, each page would fault in about once.
  if (use.faults() * static_cast<double>(processor::page_size()) <
      std::max(2 * use.peak_resident_bytes, kLeastChurn / 2))
    return nullptr;
  return worst(spots, kLeastChurn, [](const SiteFigures& figures) {
    const bool churns = figures.typical_size() >= kLargeBlock &&
                        figures.allocations.value - figures.leaked_blocks >= kFewestLargeBlocks;
    return churns ? figures.bytes.value - figures.leaked.value : 0;
  });
}

}  // namespace

std::vector<Finding> find_problems(const Profile& profile, const std::vector<HotSpot>& spots) {
  std::vector<Finding> findings{
      {Finding::kLargeBlocks, large_block_churn(profile.summary.use, spots)},
      {Finding::kReallocGrowth, worst(spots, kFewestSmallGrowths,
                                      [](const SiteFigures& figures) {
                                        return figures.small_growths > figures.allocations.value / 3
                                                   ? figures.small_growths
                                                   : 0;
                                      })},
      {Finding::kTemporaries,
       worst(spots, std::max(kFewestTemporaries, profile.total().allocations.value / 10),
             [](const SiteFigures& figures) { return figures.temporary.value - figures.small_growths; })}};
  // A script has no say in how its interpreter keeps small values.
  std::erase_if(findings, [](const Finding& finding) {
    return finding.spot == nullptr || (finding.spot->module.empty() && finding.kind != Finding::kLargeBlocks);
  });
  return findings;
}

}  // namespace allocswap
