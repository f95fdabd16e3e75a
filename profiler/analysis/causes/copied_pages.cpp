// Pages that forked processes shared with their parent until they wrote to them.
#include "profiler/analysis/causes/evidence.h"

namespace allocswap {

std::vector<Lead> find_copied_pages(const Evidence& evidence) {
  const auto copied = [](const Profile::Site& site) { return site.figures.census.copied; };
  Cause cause{Cause::kCopied};
  for (const HotSpots* spots : {&evidence.spots, &evidence.mappings}) {
    for (const HotSpot& spot : spots->all()) {
      const double bytes = spot.figures.census.copied;
      cause.bytes += bytes;
      if (bytes > 0) cause.shares.emplace_back(spots->with_callers(spot, copied), bytes);
    }
  }
  const double peak = evidence.profile.summary.use.peak_resident_bytes;
  if (cause.bytes < std::max(kLeastToExplain, evidence.profile.is_filtered() ? 0 : kShareToExplain * peak))
    return {};
  keep_largest_shares(cause);
  cause.bytes = std::min(cause.bytes, peak);
  cause.spot = cause.shares[0].first;
  return {{cause}};
}

}  // namespace allocswap
