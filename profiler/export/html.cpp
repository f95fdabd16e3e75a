#include "support/html.h"
#include "profiler/export/census_text.h"
#include "profiler/export/memory_charts.h"
#include "profiler/export/page_data.h"
#include "profiler/export/report.h"
#include "profiler/export/summary_text.h"
#include "support/escape.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

// Joined as the page is written, since a compiler need not take so long a literal.
constexpr std::array kProfileScripts{
#include "amounts.js.inc"
    ,
#include "callers.js.inc"
    ,
#include "flame.js.inc"
    ,
#include "frames.js.inc"
    ,
#include "selection.js.inc"
    ,
#include "sites.js.inc"
    ,
#include "stacks.js.inc"
    ,
#include "table.js.inc"
    ,
#include "time.js.inc"
    ,
#include "view.js.inc"
    ,
// Last, since it starts the others.
#include "controls.js.inc"
};
constexpr const char* kProfileStyle =
#include "profile.css.inc"
    ;
constexpr const char* kStacksAndSites =
#include "stacks.html.inc"
    ;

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

std::string size_chart(const Counts& counts) {
  std::vector<Span> bars;
  for (size_t index = 0; index < counts.sizes.size(); ++index) {
    const auto calls = static_cast<double>(counts.sizes[index]);
    if (calls > 0) bars.push_back({size_class_label(index), 0, calls, std::nullopt, format_count(calls)});
  }
  return bars.empty() ? "" : html_section("Allocations by size", span_chart(bars, 0, format_count));
}

// What a reader must know before trusting the figures.
Strings cautions(const ReportRequest& request) {
  const Profile& profile = request.profile;
  Strings sentences = caveats(profile.summary);
  if (profile.runs > 1)
    sentences.push_back(
        cat("This is the sum of ", profile.runs, " runs. At their ends: ", parts_sentence(request), "."));
  if (const std::string narrowed = narrowing_sentence(profile); !narrowed.empty())
    sentences.push_back(cat("This is narrowed ", narrowed, "."));
  return sentences;
}

std::string whole_run(const ReportRequest& request) {
  const Profile& profile = request.profile;
  Strings sentences{cat("Census: ", census_sentence(profile), ".")};
  for (const WordedFinding& finding : worded_findings(request))
    sentences.push_back(cat(finding.evidence, " ", finding.advice));
  std::string html = "<hr><h2>The whole run</h2><pre>";
  for (const std::string& line : split(summary_lines(profile.summary, {.width = 1000}), "\n"))
    html += cat(escape_html(line), "\n");
  return cat(html, "</pre>", html_paragraphs(sentences), size_chart(total_counts(profile.summary.processes)),
             html_section("Processes", process_table(profile.summary, 200).to_html()));
}

}  // namespace

std::string html_report(const ReportRequest& request) {
  const Profile& profile = request.profile;
  const bool has_time = request.base == nullptr && profile.runs == 1;
  std::string body = cat("<style>", kProfileStyle, "</style><p class=\"caption\">",
                         escape_html(shorten(profile.summary.command, 300)), "</p>", verdicts(request),
                         html_paragraphs(cautions(request)), has_time ? memory_charts(request) : "",
                         kStacksAndSites, whole_run(request), R"(<script id="data" type="text/plain">)",
                         page_data(request), "</script><script>");
  for (const char* script : kProfileScripts) body += script;
  return html_page("allocswap profile", body + "</script>");
}

}  // namespace allocswap
