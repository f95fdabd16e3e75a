#include <cmath>

#include "profiler/analysis/summary_json.h"
#include "profiler/export/report.h"

namespace allocswap {
namespace {

Json totals_with_heap(const Profile& profile) {
  Json totals = totals_to_json(total_counts(profile.summary.processes));
  add_heap_totals(profile.peak(), profile.leaked(), totals);
  return totals;
}

Json spot_to_json(const HotSpot& spot) {
  Json json{
      {"function", spot.function}, {"place", spot.place}, {"module", spot.module}, {"callers", spot.callers}};
  for (const SiteMetric& metric : kSiteMetrics) {
    const Estimate& amount = spot.figures.*metric.figure;
    json[std::string(metric.name)] = {{"estimate", std::llround(amount.value)},
                                      {"margin", std::llround(amount.margin())}};
  }
  json["typical_size_bytes"] = spot.figures.typical_size();
  const double lifetime = spot.figures.typical_lifetime();
  json["typical_lifetime_seconds"] = lifetime > 0 ? Json(lifetime) : Json();
  json["mostly_unfreed"] = spot.figures.is_mostly_unfreed();
  json["unfreed_blocks"] = std::llround(spot.figures.leaked_blocks);
  json["cross_thread_frees"] = std::llround(spot.figures.foreign_frees);
  json["samples"] = std::llround(spot.figures.samples);
  return json;
}

}  // namespace

std::string json_report(const ReportRequest& request) {
  const Profile& profile = request.profile;
  Json json = summary_to_json(profile.summary);
  json["totals"] = totals_with_heap(profile);
  if (request.base != nullptr) json["base_totals"] = totals_with_heap(*request.base);
  json["sampled"] = profile.is_sampled();
  const std::vector<HotSpot> spots = request.hot_spots(request.chosen_metric());
  Json sites = Json::array();
  for (const HotSpot& spot : spots) sites.push_back(spot_to_json(spot));
  json["sites"] = std::move(sites);
  json["findings"] = Json::array();
  for (const WordedFinding& finding : worded_findings(request, spots)) {
    json["findings"].push_back(
        {{"kind", finding.kind}, {"evidence", finding.evidence}, {"advice", finding.advice}});
  }
  json["timeline"] = Json::array();
  for (const TimelinePoint& point : profile.timeline) {
    json["timeline"].push_back({{"seconds", point.seconds},
                                {"live_bytes", std::llround(point.live_bytes)},
                                {"rss_bytes", std::llround(point.resident_bytes)}});
  }
  return to_text(json);
}

}  // namespace allocswap
