#include "profiler/format/profile.h"

#include <algorithm>

namespace allocswap {

Estimate Profile::peak() const {
  if (runs > 1 || is_filtered() || window) return summed_peaks();
  Estimate largest;
  for (const ProcessSummary& process : summary.processes) {
    if (process.own_peak().value > largest.value) largest = process.own_peak();
  }
  if (summary.processes.size() == 1 || largest.value == 0) return largest;
  double together = largest.value;
  for (const TimelinePoint& point : timeline) together = std::max(together, point.live_bytes);
  return {together, largest.variance * std::pow(together / largest.value, 2)};
}

Estimate Profile::summed_peaks() const {
  if (goes_by_sites()) return total().peak;
  Estimate sum;
  for (const ProcessSummary& process : summary.processes) sum += process.peak;
  return sum;
}

Estimate Profile::leaked() const {
  if (goes_by_sites()) return total().leaked;
  Estimate sum;
  for (const ProcessSummary& process : summary.processes) sum += process.live;
  return sum;
}

SiteFigures Profile::total(bool of_base) const {
  SiteFigures sum;
  for (const Site& site : sites) {
    if (site.is_base == of_base) sum += site.figures;
  }
  return sum;
}

bool Profile::is_sampled() const {
  return std::any_of(sites.begin(), sites.end(),
                     [](const Site& site) { return site.figures.allocations.variance > 0; });
}

CensusOfProcess Profile::census() const {
  CensusOfProcess sum;
  for (const ProcessSummary& process : summary.processes) {
    const CensusOfProcess& own = process.census;
    sum = {std::max(sum.outcome, own.outcome),    std::max(sum.seconds, own.seconds),
           sum.possibly_lost + own.possibly_lost, sum.lost_before_attaching + own.lost_before_attaching,
           std::max(sum.unread, own.unread),      sum.free + own.free,
           sum.returnable + own.returnable};
  }
  return sum;
}

std::span<const SiteMetric> metrics_of(const Profile& profile, const Profile* base) {
  const bool knows_lost = profile.census().is_examined() && (base == nullptr || base->census().is_examined());
  return std::span(kSiteMetrics).first(kSiteMetrics.size() - (knows_lost ? 0 : 1));
}

size_t moment_at(const std::vector<MemorySample>& moments, double seconds) {
  return std::partition_point(moments.begin(), moments.end(),
                              [&](const MemorySample& moment) { return moment.seconds < seconds; }) -
         moments.begin();
}

}  // namespace allocswap
