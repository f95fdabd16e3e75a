#include "profiler/format/profile.h"

#include <algorithm>

namespace allocswap {

Estimate Profile::peak() const {
  if (runs > 1 || is_filtered) return summed_peaks();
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
  if (is_filtered) return total().peak;
  Estimate sum;
  for (const ProcessSummary& process : summary.processes) sum += process.peak;
  return sum;
}

Estimate Profile::leaked() const {
  if (is_filtered) return total().leaked;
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

size_t moment_at(const std::vector<MemorySample>& moments, double seconds) {
  return std::partition_point(moments.begin(), moments.end(),
                              [&](const MemorySample& moment) { return moment.seconds < seconds; }) -
         moments.begin();
}

}  // namespace allocswap
