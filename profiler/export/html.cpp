#include <algorithm>
#include <cmath>

#include "profiler/export/report.h"
#include "profiler/export/summary_text.h"
#include "support/escape.h"
#include "support/html.h"
#include "support/json.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

constexpr const char* kProfileScript =
#include "profile_page.js.inc"
    ;

constexpr const char* kFlameControls = R"(<h2>Flame graph</h2>
<p class="controls"><label>Metric <select id="metric"></select></label>
<label>View <select id="direction"><option value="callees">callees, from main down</option>
<option value="callers">callers, from the allocation up</option></select></label>
<label>Search <input id="search" type="search"></label>
<button id="reset">Reset zoom</button> <span id="matched"></span></p>
<div id="flame"></div><p id="detail">Click a frame to zoom in.</p>
)";

Json amounts_of(const SiteFigures& figures, double (*part)(const Estimate&)) {
  Json amounts = Json::array();
  for (const SiteMetric& metric : kSiteMetrics) amounts.push_back(std::llround(part(figures.*metric.figure)));
  return amounts;
}

// Inside a script element, only "<" can end the text.
std::string page_data(const ReportRequest& request, const std::vector<HotSpot>& spots) {
  constexpr size_t kMostSpots = 1000;
  const auto value = [](const Estimate& estimate) { return estimate.value; };
  const NamedStacks named = name_stacks(request.profile);
  Json data{{"chosen", &request.chosen_metric() - kSiteMetrics.data()}, {"names", named.names}};
  for (const char* list : {"metrics", "stacks", "spots"}) data[list] = Json::array();
  for (const SiteMetric& metric : kSiteMetrics) {
    data["metrics"].push_back({{"name", metric.name}, {"title", metric.title}, {"isBytes", metric.is_bytes}});
  }
  for (const NamedStack& stack : named.stacks) {
    data["stacks"].push_back({{"functions", stack.functions}, {"amounts", amounts_of(stack.figures, value)}});
  }
  for (const HotSpot& spot : std::span(spots).first(std::min(spots.size(), kMostSpots))) {
    data["spots"].push_back(
        {{"name", spot.function},
         {"place", spot.place},
         {"amounts", amounts_of(spot.figures, value)},
         {"margins", amounts_of(spot.figures, [](const Estimate& estimate) { return estimate.margin(); })},
         {"size", spot.figures.typical_size()},
         {"lifetime", spot.figures.typical_lifetime()},
         {"mostlyUnfreed", spot.figures.is_mostly_unfreed()},
         {"crossThread", std::llround(spot.figures.foreign_frees)}});
  }
  return replace_all(to_text(data, -1), "<", "\\u003c");
}

std::string timeline_chart(const Profile& profile) {
  Series live{"live bytes", {}};
  Series resident{"RSS", {}};
  for (const TimelinePoint& point : profile.timeline) {
    live.points.emplace_back(point.seconds, point.live_bytes);
    resident.points.emplace_back(point.seconds, point.resident_bytes);
  }
  return xy_chart({resident, live}, {"time", format_duration}, {"memory", format_bytes}, Marks::kLines);
}

std::string size_chart(const Counts& counts) {
  std::vector<Span> bars;
  for (size_t index = 0; index < counts.sizes.size(); ++index) {
    const auto calls = static_cast<double>(counts.sizes[index]);
    if (calls > 0) bars.push_back({size_class_label(index), 0, calls, std::nullopt, format_count(calls)});
  }
  return span_chart(bars, 0, format_count);
}

}  // namespace

std::string html_report(const ReportRequest& request) {
  const Profile& profile = request.profile;
  const std::vector<HotSpot> spots = request.hot_spots(request.chosen_metric());
  std::string body = "<pre>";
  for (const std::string& line : split(summary_lines(profile.summary, {.width = 1000}), "\n"))
    body += cat(escape_html(line), "\n");
  body += "</pre>";
  Strings sentences = caveats(profile.summary);
  if (profile.is_sampled())
    sentences.emplace_back("Figures by site are estimates from samples, with 95% error bars.");
  if (profile.summary.processes.size() > 1)
    sentences.emplace_back("A site's peak is the sum of what it had live at each process's own peak.");
  if (request.base != nullptr) {
    sentences.push_back(
        cat("The flame graph and the table show what grew since: ", request.base->summary.command));
  }
  for (const WordedFinding& finding : worded_findings(request, spots))
    sentences.push_back(cat(finding.evidence, " ", finding.advice));
  body += cat(html_paragraphs(sentences), kFlameControls,
              "<div class=\"pair\"><section><h2>Memory over time</h2>", timeline_chart(profile),
              "</section><section><h2>Allocations by size</h2>",
              size_chart(total_counts(profile.summary.processes)),
              "</section></div><h2>Sites</h2><table id=\"spots\"></table>", "<h2>Processes</h2>",
              process_table(profile.summary, 200).to_html(), R"(<script id="data" type="application/json">)",
              page_data(request, spots), "</script><script>", kProfileScript, "</script>");
  return html_page("allocswap profile", body);
}

}  // namespace allocswap
