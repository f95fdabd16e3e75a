// A profile in each output format.
#pragma once

#include "profiler/analysis/changes.h"
#include "profiler/analysis/diagnosis.h"
#include "support/table.h"

namespace allocswap {

struct ReportRequest {
  const Profile& profile;
  const Profile* base = nullptr;       // With one, `profile` came from with_base().
  const SiteMetric* metric = nullptr;  // Null for the default view.
  Style style = {};
  size_t top = 0;  // The most sites to list, or 0 for the format's own number.
  // Set it for merged runs, each of which is diagnosed alone.
  mutable std::optional<Diagnosis> diagnosed = {};
  mutable std::optional<HotSpots> spots = {};

  [[nodiscard]] const SiteMetric& chosen_metric() const {
    return metric != nullptr ? *metric : kSiteMetrics[0];
  }
  [[nodiscard]] std::span<const SiteMetric> metrics() const { return metrics_of(profile, base); }
  [[nodiscard]] const HotSpots& all_spots() const {
    if (!spots) spots.emplace(profile, base != nullptr || profile.runs > 1);
    return *spots;
  }
  [[nodiscard]] std::vector<HotSpot> hot_spots(const SiteMetric& order, size_t most = SIZE_MAX) const {
    return all_spots().ranked(order, most);
  }
  // `top` of them. In a diff, those that changed most in either direction.
  [[nodiscard]] std::vector<HotSpot> listed_spots() const;
  [[nodiscard]] const Diagnosis& diagnosis() const {
    if (!diagnosed) diagnosed = diagnose(profile, all_spots());
    return *diagnosed;
  }
};

std::string text_report(const ReportRequest& request);
std::string json_report(const ReportRequest& request);
std::string html_report(const ReportRequest& request);
std::string pprof_report(const ReportRequest& request);
// With just the sample types of Go's own, by which collectors know a heap profile.
std::string go_heap_profile(const Profile& profile, const SiteMetric& shown);
std::string folded_report(const ReportRequest& request);

struct WordedFinding {
  std::string evidence, advice = {};
  std::string command = {};  // A line to paste.
  std::string kind = {};
  const Cause* cause = nullptr;
};
// What a report leads with: one for each cause, or else one of kind "steady" or "unknown".
std::vector<WordedFinding> worded_verdict(const ReportRequest& request);
// The same without those that the table of what grew says well enough.
std::vector<WordedFinding> leading_verdicts(const ReportRequest& request);
Table growth_table(const ReportRequest& request);
// The wasteful patterns.
std::vector<WordedFinding> worded_findings(const ReportRequest& request);
// "RSS 97.0 MiB: live 95.4 MiB, ...", at the end.
std::string parts_sentence(const ReportRequest& request);

// Empty if the profile is whole.
std::string narrowing_sentence(const Profile& profile);

// Before and after, at the end of each run. Empty if it hardly moved.
std::optional<std::pair<double, double>> outside_malloc_change(const ReportRequest& request);
std::string diff_verdict(const ReportRequest& request);
Strings mismatch_sentences(const ReportRequest& request);
Table totals_table(const ReportRequest& request);
// The sites that grew or shrank.
Table change_table(const ReportRequest& request, const SiteMetric& metric, size_t rows);
Table mapping_change_table(const ReportRequest& request, size_t rows);
// Empty unless a limit is exceeded.
std::string gate_failure(const ReportRequest& request, const std::vector<GrowthLimit>& limits);

// One screen of `top`. Rates are since `earlier`.
std::string top_screen(const ReportRequest& request, const RunSummary& earlier);
inline constexpr const char* kEndOfWatching =
    "The program has ended. 'allocswap report' opens the profile that it left.\n";
std::string saved_line(const std::string& path);

}  // namespace allocswap
