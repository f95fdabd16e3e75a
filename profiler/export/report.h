// A profile in each output format.
#pragma once

#include "profiler/analysis/hot_spots.h"
#include "support/table.h"

namespace allocswap {

struct ReportRequest {
  const Profile& profile;
  const Profile* base = nullptr;       // With one, `profile` came from subtract().
  const SiteMetric* metric = nullptr;  // Null for the default view.
  Style style = {};
  mutable std::optional<HotSpots> spots = {};

  [[nodiscard]] const SiteMetric& chosen_metric() const {
    return metric != nullptr ? *metric : kSiteMetrics[0];
  }
  [[nodiscard]] std::vector<HotSpot> hot_spots(const SiteMetric& order, size_t most = SIZE_MAX) const {
    if (!spots) spots.emplace(profile, base != nullptr);
    return spots->ranked(order, most);
  }
};

std::string text_report(const ReportRequest& request);
std::string json_report(const ReportRequest& request);
std::string html_report(const ReportRequest& request);
std::string pprof_report(const ReportRequest& request);
std::string folded_report(const ReportRequest& request);

struct WordedFinding {
  std::string kind, evidence, advice;
};
// None for a diff.
std::vector<WordedFinding> worded_findings(const ReportRequest& request, const std::vector<HotSpot>& spots);

// One screen of `top`. Rates are since `earlier`.
std::string top_screen(const ReportRequest& request, const RunSummary& earlier);
inline constexpr const char* kEndOfWatching =
    "The program has ended. 'allocswap report' opens the profile that it left.\n";
std::string saved_line(const std::string& path);

}  // namespace allocswap
