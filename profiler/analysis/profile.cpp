#include "profiler/analysis/profile.h"

#include <algorithm>

namespace allocswap {

Estimate Profile::peak() const {
  Estimate largest;
  for (const ProcessSummary& process : summary.processes) {
    if (process.peak.value > largest.value) largest = process.peak;
  }
  if (summary.processes.size() == 1 || largest.value == 0) return largest;
  double together = largest.value;
  for (const TimelinePoint& point : timeline) together = std::max(together, point.live_bytes);
  return {together, largest.variance * std::pow(together / largest.value, 2)};
}

Estimate Profile::leaked() const {
  Estimate sum;
  for (const ProcessSummary& process : summary.processes) sum += process.live;
  return sum;
}

SiteFigures Profile::total() const {
  SiteFigures sum;
  for (const Site& site : sites) sum += site.figures;
  return sum;
}

bool Profile::is_sampled() const {
  return std::any_of(sites.begin(), sites.end(),
                     [](const Site& site) { return site.figures.allocations.variance > 0; });
}

Profile subtract(Profile newer, const Profile& base) {
  const size_t first_module = newer.modules.size();
  const size_t first_location = newer.locations.size();
  newer.modules.insert(newer.modules.end(), base.modules.begin(), base.modules.end());
  for (Location location : base.locations) {
    location.module += first_module;
    newer.locations.push_back(std::move(location));
  }
  for (const Profile::Site& site : base.sites) {
    Profile::Site negative{0, site.stack, {}};
    for (uint32_t& location : negative.stack) location += first_location;
    for (const SiteMetric& metric : kSiteMetrics) {
      const Estimate& amount = site.figures.*metric.figure;
      negative.figures.*metric.figure = {-amount.value, amount.variance};
    }
    negative.figures.leaked_blocks = -site.figures.leaked_blocks;
    negative.figures.foreign_frees = -site.figures.foreign_frees;
    newer.sites.push_back(std::move(negative));
  }
  return newer;
}

}  // namespace allocswap
