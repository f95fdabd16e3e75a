#include <algorithm>
#include <cmath>

#include "profiler/export/census_text.h"
#include "profiler/export/report.h"
#include "profiler/export/site_text.h"
#include "profiler/export/summary_text.h"
#include "support/escape.h"
#include "support/html.h"
#include "support/json.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

constexpr const char* kProfileScript =
#include "amounts.js.inc"
// Each needs those before it.
#include "flame.js.inc"
#include "table.js.inc"
// Last, since it starts them.
#include "controls.js.inc"
    ;
constexpr const char* kProfileStyle =
#include "profile.css.inc"
    ;

constexpr const char* kControls = R"(<h2>Stacks and sites</h2>
<p class="controls"><label>Metric <select id="metric"></select></label>
<label>View <select id="direction"><option value="callees">callees, from main down</option>
<option value="callers">callers, from the allocation up</option></select></label>
<label>Search <input id="search" type="search" placeholder="function or file"></label>
<button id="reset">Reset zoom</button></p><p id="matched" role="status"></p>
<div><p id="detail"></p><div id="flame-window"><div id="flame"></div></div></div>
)";
constexpr const char* kSiteList =
    R"(<table id="spots"></table><p><span id="listed"></span> <button id="more">Show more</button></p>)";

Json figures_to_json(const SiteFigures& figures, const SiteFigures& before,
                     std::span<const SiteMetric> metrics, bool is_diff) {
  Json json;
  for (const SiteMetric& metric : metrics) {
    json["amounts"].push_back(std::llround((figures.*metric.figure).value));
    json["margins"].push_back(std::llround((figures.*metric.figure - before.*metric.figure).margin()));
    if (is_diff) json["before"].push_back(std::llround((before.*metric.figure).value));
  }
  return json;
}

// Inside a script element, only "<" can end the text.
std::string page_data(const ReportRequest& request) {
  constexpr size_t kUsualRows = 50;
  const bool is_diff = request.base != nullptr;
  const NamedStacks named = name_stacks(request.profile);
  Json metrics = Json::array(), stacks = Json::array(), spots = Json::array();
  const std::span<const SiteMetric> known = request.metrics();
  for (const SiteMetric& metric : known)
    metrics.push_back({{"name", metric.name}, {"title", metric.title}, {"isBytes", metric.is_bytes}});
  for (const NamedStack& stack : named.stacks)
    stacks.emplace_back(figures_to_json(stack.figures, stack.before, known, is_diff))["functions"] =
        stack.functions;
  for (const HotSpot& spot : request.hot_spots(request.chosen_metric())) {
    const SiteFigures& latest = spot.latest();
    spots.emplace_back(figures_to_json(spot.figures, spot.before, known, is_diff))
        .update(
            {{"name", spot.title()},
             {"place", spot.own ? cat(spot.own->place, " via ", spot.function, " ", spot.place) : spot.place},
             {"callers", callers_with_shares(spot)},
             {"size", latest.typical_size()},
             {"lifetime", latest.typical_lifetime()},
             {"mostlyUnfreed", latest.is_mostly_unfreed()},
             {"crossThread", std::llround(latest.foreign_frees)}});
  }
  const Json data{{"chosen", &request.chosen_metric() - kSiteMetrics.data()},
                  {"isDiff", is_diff},
                  {"rows", request.top != 0 ? request.top : kUsualRows},
                  {"names", named.names},
                  {"files", named.files},
                  {"metrics", std::move(metrics)},
                  {"spots", std::move(spots)},
                  {"stacks", std::move(stacks)}};
  return replace_all(to_text(data, -1), "<", "\\u003c");
}

std::string verdict_block(const std::string& answer, const Strings& sentences,
                          const std::string& command = "") {
  return cat(R"(<div class="verdict"><p class="answer">)", escape_html(answer), "</p>",
             html_paragraphs(sentences), command.empty() ? "" : html_command(command), "</div>");
}

std::string verdicts(const ReportRequest& request) {
  if (request.base != nullptr)
    return verdict_block(diff_verdict(request), mismatch_sentences(request)) +
           totals_table(request).to_html();
  std::string html;
  for (const WordedFinding& verdict : leading_verdicts(request))
    html += verdict_block(verdict.evidence, {verdict.advice}, verdict.command);
  const Table grown = growth_table(request);
  return html + (grown.empty() ? "" : html_section("What grew", grown.to_html()));
}

std::string over_time(std::vector<Series> series, Marks marks) {
  return xy_chart(std::move(series), {"time", format_duration}, {"memory", format_bytes}, marks);
}

std::string parts_chart(const Profile& profile) {
  std::vector<Series> bands{
      {"files", {}}, {"live blocks", {}}, {"allocator", {}}, {"outside malloc", {}}, {"unknown", {}}};
  bool has_unknown = false;
  for (const MemorySample& moment : profile.moments) {
    const MemoryParts parts = MemoryParts::at(moment, profile.summary.is_attached);
    double left = parts.resident;
    for (auto band = bands.begin();
         const auto& bytes : {parts.files, parts.live, parts.allocator, parts.outside_malloc}) {
      band++->points.emplace_back(profile.start() + moment.seconds, bytes.value_or(0));
      left -= bytes.value_or(0);
    }
    bands.back().points.emplace_back(profile.start() + moment.seconds, std::max(left, 0.0));
    has_unknown = has_unknown || !parts.allocator;
  }
  if (!has_unknown) bands.pop_back();
  return over_time(bands, Marks::kBands);
}

// Those of the verdict, and then those that grew most in the second half, or else the largest.
std::string sites_chart(const ReportRequest& request) {
  constexpr size_t kMostLines = 6;
  const std::vector<MemorySample>& moments = request.profile.moments;
  const Diagnosis& diagnosis = request.diagnosis();
  std::vector<HotSpot> spots = request.all_spots().all();
  for (const auto& [spot, bytes] : diagnosis.mappings) {
    spots.push_back(spot);
    (spot.own ? spots.back().own->function : spots.back().function) += " (mmap)";
  }
  const size_t middle = moment_at(moments, moments[diagnosis.last_moment].seconds / 2);
  const auto rank = [&](const HotSpot& spot) {
    const bool is_cause =
        std::any_of(diagnosis.causes.begin(), diagnosis.causes.end(), [&](const Cause& cause) {
          return cause.spot && cause.spot->figures.history == spot.figures.history;
        });
    const double last = spot.figures.bytes_at(diagnosis.last_moment);
    return std::pair(is_cause, std::max(last - spot.figures.bytes_at(middle), last / 100));
  };
  std::erase_if(spots, [](const HotSpot& spot) { return spot.figures.history.empty(); });
  std::stable_sort(spots.begin(), spots.end(),
                   [&](const HotSpot& left, const HotSpot& right) { return rank(left) > rank(right); });
  std::vector<Series> lines;
  for (const HotSpot& spot : std::span(spots).first(std::min(spots.size(), kMostLines))) {
    Series& line = lines.emplace_back(Series{spot.title(), {}});
    for (size_t index = 0; index < moments.size() && index <= diagnosis.last_moment; ++index)
      line.points.emplace_back(request.profile.start() + moments[index].seconds,
                               spot.figures.bytes_at(index));
  }
  return over_time(lines, Marks::kLines);
}

std::string mapping_list(const Diagnosis& diagnosis) {
  Table table({"site < callers", "resident at the end", "calls", "bytes mapped"}, "lrrr");
  for (const auto& [spot, bytes] : diagnosis.mappings) {
    table.add({site_cell(spot, {}, 0), format_bytes(bytes), format_count(spot.figures.allocations.value),
               format_bytes(spot.figures.bytes.value)});
  }
  return table.empty() ? "" : html_section("The program's own mappings", table.to_html());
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
  const bool is_diff = request.base != nullptr;
  std::string body = cat("<style>", kProfileStyle, "</style>", verdicts(request));
  if (!is_diff && profile.runs == 1) {
    body += cat("<div class=\"pair\">",
                html_section("Resident memory", parts_chart(profile),
                             request.diagnosis().end ? cat("At the end: ", parts_sentence(request)) : ""),
                profile.moments.empty() || !profile.has_site_history
                    ? ""
                    : html_section("Sites over time", sites_chart(request),
                                   "Those that grew most in the second half, or else the largest."),
                "</div>");
  }
  body += "<pre>";
  for (const std::string& line : split(summary_lines(profile.summary, {.width = 1000}), "\n"))
    body += cat(escape_html(line), "\n");
  Strings sentences = caveats(profile.summary);
  if (profile.runs > 1)
    sentences.push_back(
        cat("This is the sum of ", profile.runs, " runs. At their ends: ", parts_sentence(request), "."));
  sentences.push_back(cat("Census: ", census_sentence(profile), "."));
  if (const std::string narrowed = narrowing_sentence(profile); !narrowed.empty())
    sentences.push_back(cat("This is narrowed ", narrowed, "."));
  if (profile.is_sampled())
    sentences.emplace_back("Figures by site are estimates from samples, with 95% error bars.");
  if (profile.summary.processes.size() > 1)
    sentences.emplace_back("A site's peak is the sum of what it had live at each process's own peak.");
  for (const WordedFinding& finding : worded_findings(request))
    sentences.push_back(cat(finding.evidence, " ", finding.advice));
  body += cat(
      "</pre>", html_paragraphs(sentences), kControls, "<p class=\"caption\">",
      is_diff
          ? "Red grew, blue shrank, and grey is within its error bar. A frame's width is that of both runs. "
          : "",
      "Click a frame to zoom in, or use the arrow keys, Enter and Escape.</p>", kSiteList,
      is_diff ? "" : mapping_list(request.diagnosis()),
      html_section("Allocations by size", size_chart(total_counts(profile.summary.processes))),
      html_section("Processes", process_table(profile.summary, 200).to_html()),
      R"(<script id="data" type="application/json">)", page_data(request), "</script><script>",
      kProfileScript, "</script>");
  return html_page("allocswap profile", body);
}

}  // namespace allocswap
