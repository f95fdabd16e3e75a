#include <cmath>

#include "profiler/export/census_text.h"
#include "profiler/export/report.h"
#include "profiler/format/summary_json.h"

namespace allocswap {
namespace {

Json totals_with_heap(const Profile& profile) {
  Json totals = totals_to_json(total_counts(profile.summary.processes));
  const SiteFigures total = profile.total();
  if (profile.goes_by_sites()) {
    totals = {{"allocations", std::llround(total.allocations.value)},
              {"frees", std::llround(std::max(total.allocations.value - total.leaked_blocks, 0.0))},
              {"allocated_bytes", std::llround(total.bytes.value)}};
  }
  add_heap_totals(profile.peak(), profile.leaked(), totals);
  totals["runtime_bytes"] = std::llround(profile.kept_by_runtime);
  const bool is_examined = profile.census().is_examined();
  totals["lost_bytes"] = is_examined ? Json(std::llround(total.lost.value)) : Json();
  totals["lost_margin_bytes"] = is_examined ? Json(std::llround(total.lost.margin())) : Json();
  totals["possibly_lost_bytes"] =
      is_examined && !profile.goes_by_sites() ? Json(std::llround(profile.census().possibly_lost)) : Json();
  return totals;
}

Json estimate_to_json(const Estimate& amount) {
  return {{"estimate", std::llround(amount.value)}, {"margin", std::llround(amount.margin())}};
}

Json frame_to_json(const std::string& function, const std::string& place, const Callers& callers) {
  Json shares = Json::array();
  for (const auto& [caller, share] : callers.fork) shares.push_back({{"function", caller}, {"share", share}});
  return {{"function", function}, {"place", place}, {"callers", callers.names}, {"caller_shares", shares}};
}

Json names_of(const HotSpot& spot) {
  Json json = frame_to_json(spot.function, spot.place, spot.callers);
  json["module"] = spot.module;
  json["own_frame"] =
      spot.own ? frame_to_json(spot.own->function, spot.own->place, spot.own->callers) : Json();
  return json;
}

Json spot_to_json(const HotSpot& spot, std::span<const SiteMetric> metrics, bool is_diff) {
  Json json = names_of(spot);
  for (const SiteMetric& metric : metrics) {
    Json& amount = json[std::string(metric.name)] = estimate_to_json(spot.change(metric));
    if (!is_diff) continue;
    amount["before"] = std::llround((spot.before.*metric.figure).value);
    amount["after"] = std::llround((spot.figures.*metric.figure).value);
    amount["changed"] = spot.change(metric).differs_from_zero();
  }
  json.emplace("lost", Json());
  const bool is_examined = !json["lost"].is_null();
  json["resident_bytes"] = std::llround(spot.change(kResident).value);
  json["referenced_bytes"] =
      is_examined ? Json(std::llround(spot.figures.referenced.value - spot.before.referenced.value)) : Json();
  json["pinned_bytes"] =
      is_examined ? Json(std::llround(spot.figures.census.pinned - spot.before.census.pinned)) : Json();
  const SiteFigures& latest = spot.latest();
  json["typical_size_bytes"] = latest.typical_size();
  const double lifetime = latest.typical_lifetime();
  json["typical_lifetime_seconds"] = lifetime > 0 ? Json(lifetime) : Json();
  json["mostly_unfreed"] = latest.is_mostly_unfreed();
  json["unfreed_blocks"] = std::llround(spot.figures.leaked_blocks - spot.before.leaked_blocks);
  json["cross_thread_frees"] = std::llround(spot.figures.foreign_frees - spot.before.foreign_frees);
  json["samples"] = std::llround(spot.figures.samples);
  return json;
}

Json finding_to_json(const WordedFinding& finding) {
  Json json{{"kind", finding.kind},
            {"evidence", finding.evidence},
            {"advice", cat(finding.advice, finding.command.empty() ? "" : " ", finding.command)}};
  if (const Cause* cause = finding.cause) {
    json["site"] = cause->spot ? names_of(*cause->spot) : Json();
    json["bytes"] = std::llround(cause->bytes);
    json["bytes_per_second"] = cause->rise ? estimate_to_json(cause->rise->rate()) : Json();
    json["held_by"] = cause->holder.empty() ? Json() : Json(cause->holder);
    json["seconds_to_limit"] = or_null(cause->seconds_to_limit());
    if (cause->returnable) {
      json["returnable_bytes"] = std::llround(*cause->returnable);
      json["pinned_bytes"] = std::llround(cause->bytes) - std::llround(*cause->returnable);
    }
    for (const auto& [spot, bytes] : cause->shares)
      json["sites"].emplace_back(names_of(spot))["bytes"] = std::llround(bytes);
  }
  return json;
}

void add_memory(const ReportRequest& request, Json& json) {
  json["memory"] = parts_to_json(request.diagnosis().end);
  Json& moments = json["memory_timeline"] = Json::array();
  for (const MemorySample& moment : request.profile.moments) {
    moments.push_back({{"seconds", request.profile.start() + moment.seconds}});
    moments.back().update(parts_to_json(MemoryParts::at(moment, request.profile.summary.is_attached)));
  }
  Json& mappings = json["mappings"] = Json::array();
  for (const HotSpot& spot : request.all_spots()
                                 .of_mappings(request.profile)
                                 .ranked(kResident, request.top != 0 ? request.top : SIZE_MAX)) {
    mappings.push_back(names_of(spot));
    mappings.back().update({{"calls", std::llround(spot.figures.allocations.value)},
                            {"mapped_bytes", std::llround(spot.figures.bytes.value)},
                            {"resident_bytes", std::llround(spot.figures.resident.value)}});
    if (request.base != nullptr)
      mappings.back()["base_resident_bytes"] = std::llround(spot.before.resident.value);
  }
}

}  // namespace

std::string json_report(const ReportRequest& request) {
  const Profile& profile = request.profile;
  const bool is_diff = request.base != nullptr;
  Json json = summary_to_json(profile.summary);
  json["totals"] = totals_with_heap(profile);
  if (is_diff) {
    json["base_totals"] = totals_with_heap(*request.base);
    json["not_comparable"] = mismatch_sentences(request);
  }
  json["census"] = census_sentence(profile);
  json["runs"] = profile.runs;
  json["sampled"] = profile.is_sampled();
  Json sites = Json::array();
  const std::span<const SiteMetric> metrics = request.metrics();
  for (const HotSpot& spot : request.listed_spots()) sites.push_back(spot_to_json(spot, metrics, is_diff));
  json["sites"] = std::move(sites);
  const std::vector<WordedFinding> verdict = worded_verdict(request);
  json["verdict"] = verdict[0].kind;
  Json findings = Json::array();
  for (const WordedFinding& finding : verdict) {
    if (finding.cause != nullptr && !is_diff) findings.push_back(finding_to_json(finding));
  }
  for (const WordedFinding& finding : worded_findings(request)) findings.push_back(finding_to_json(finding));
  json["findings"] = std::move(findings);
  add_memory(request, json);
  json["timeline"] = Json::array();
  for (const TimelinePoint& point : profile.timeline) {
    json["timeline"].push_back({{"seconds", profile.start() + point.seconds},
                                {"live_bytes", std::llround(point.live_bytes)},
                                {"rss_bytes", std::llround(point.resident_bytes)}});
  }
  return to_text(json);
}

}  // namespace allocswap
