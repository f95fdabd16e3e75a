#include "profiler/analysis/findings.h"

#include <algorithm>

#include "support/error.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

using Found = std::optional<Finding>;

// The spot with the highest score, if that reaches `least`.
template <typename Score>
const HotSpot* worst(const std::vector<HotSpot>& spots, double least, Score score) {
  const auto found = std::max_element(
      spots.begin(), spots.end(),
      [&](const HotSpot& left, const HotSpot& right) { return score(left.figures) < score(right.figures); });
  return found != spots.end() && score(found->figures) >= least ? &*found : nullptr;
}

// The backend in use with one more modifier, or nothing if it has that already or may not take it.
std::string spec_with(const Profile& profile, std::string_view modifier) {
  const std::string& spec = profile.summary.spec;
  const bool is_known = !contains(spec, "/") && !spec.starts_with("tbbmalloc");
  if (!is_known || contains(spec, cat("+", modifier.substr(0, modifier.find('='))))) return "";
  const std::string start = spec == "stock"      ? "glibc"
                            : modifier == "keep" ? replace_all(spec, "+lean", "")
                                                 : spec;
  return cat(", or try --backend ", start, "+", modifier);
}

Found small_growth(const std::vector<HotSpot>& spots) {
  const HotSpot* spot = worst(spots, 200, [](const SiteFigures& figures) {
    return figures.small_growths > figures.allocations.value / 3 ? figures.small_growths : 0;
  });
  if (spot == nullptr) return std::nullopt;
  return Finding{"realloc-growth",
                 cat(spot->function, " grows a buffer by ", format_count(spot->figures.small_growths),
                     " small reallocs, typically at ", format_bytes(spot->figures.typical_size()), "."),
                 "Double the capacity at each step, or reserve it once."};
}

Found temporaries(const Profile& profile, const std::vector<HotSpot>& spots) {
  const double all = profile.total().allocations.value;
  const HotSpot* spot = worst(spots, std::max(50'000.0, all / 10), [](const SiteFigures& figures) {
    return figures.temporary.value - figures.small_growths;
  });
  if (spot == nullptr) return std::nullopt;
  const bool on_glibc =
      profile.summary.spec.starts_with("stock") || profile.summary.spec.starts_with("glibc");
  return Finding{
      "temporaries",
      cat(spot->function, " frees ", format_count(spot->figures.temporary.value),
          " blocks before its next allocation (", format_percent(spot->figures.temporary.value / all),
          " of all calls)."),
      cat("Reuse one buffer or use the stack", on_glibc ? ", or try --backend mimalloc" : "", ".")};
}

Found large_block_churn(const Profile& profile, const std::vector<HotSpot>& spots) {
  const ResourceUse& use = profile.summary.use;
  const HotSpot* spot = worst(spots, 128.0 * kMiB, [](const SiteFigures& figures) {
    const bool churns =
        figures.typical_size() >= 128.0 * kKiB && figures.allocations.value - figures.leaked_blocks >= 8;
    return churns ? figures.bytes.value - figures.leaked.value : 0;
  });
  // If the allocator kept the blocks, each page would fault in about once.
  const double faulted = use.faults() * 4096;
  if (spot == nullptr || faulted < 2 * use.peak_resident_bytes || faulted < 64.0 * kMiB) return std::nullopt;
  return Finding{
      "large-blocks",
      cat(spot->function, " maps and unmaps ", format_count(spot->figures.allocations.value), " blocks of ",
          format_bytes(spot->figures.typical_size()), "; the run had ", format_count(use.faults()),
          " page faults and ", format_duration(use.system_seconds), " of system time."),
      cat("Reuse the blocks", spec_with(profile, "keep"), ".")};
}

Found held_memory(const Profile& profile) {
  // The very last points may fall within the program's exit.
  if (profile.timeline.size() < 8) return std::nullopt;
  const TimelinePoint& late = profile.timeline[profile.timeline.size() - 3];
  const TimelinePoint& before = profile.timeline[profile.timeline.size() - 5];
  const auto is_held = [&](const TimelinePoint& point) {
    const double excess = point.resident_bytes - point.live_bytes;
    return excess > 32.0 * kMiB && excess > point.live_bytes && point.live_bytes < profile.peak_bytes() / 2;
  };
  if (!is_held(late) || !is_held(before)) return std::nullopt;
  return Finding{"held-memory",
                 cat("Late in the run ", format_bytes(late.live_bytes), " was live but ",
                     format_bytes(late.resident_bytes),
                     " was resident: the allocator holds freed memory, which is no leak."),
                 cat("Call malloc_trim after a burst", spec_with(profile, "trim=1"), ".")};
}

}  // namespace

std::vector<Finding> find_problems(const Profile& profile, const std::vector<HotSpot>& spots) {
  std::vector<Finding> findings;
  for (const Found& found : {large_block_churn(profile, spots), held_memory(profile), small_growth(spots),
                             temporaries(profile, spots)}) {
    if (found) findings.push_back(*found);
  }
  return findings;
}

}  // namespace allocswap
