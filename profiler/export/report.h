// A profile in each output format.
#pragma once

#include "profiler/analysis/hot_spots.h"
#include "support/table.h"

namespace allocswap {

struct ReportRequest {
  const Profile& profile;
  const Profile* base = nullptr;   // With one, `profile` came from subtract().
  const Metric* metric = nullptr;  // Null for the default view.
  Style style = {};

  [[nodiscard]] const Metric& chosen_metric() const { return metric != nullptr ? *metric : kMetrics[0]; }
  [[nodiscard]] std::vector<HotSpot> hot_spots(const Metric& order) const {
    return find_hot_spots(profile, order, base == nullptr);
  }
};

std::string text_report(const ReportRequest& request);
std::string json_report(const ReportRequest& request);
std::string html_report(const ReportRequest& request);
std::string pprof_report(const ReportRequest& request);
std::string folded_report(const ReportRequest& request);

// The largest `rows` spots by `metric`, to fit the style's width.
Table hot_spot_table(const ReportRequest& request, const Metric& metric, size_t rows);
// Live bytes above resident memory, on one scale. Empty for a very short run.
std::string timeline_lines(const Profile& profile, const Style& style);

}  // namespace allocswap
