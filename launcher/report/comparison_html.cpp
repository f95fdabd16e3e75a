#include "launcher/report/comparison.h"
#include "support/escape.h"
#include "support/html.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

std::string section(std::string_view title, std::string_view content) {
  return cat("<section><h2>", escape_html(title), "</h2>", content, "</section>");
}

std::string interval_chart(const Comparison& comparison) {
  std::vector<Span> spans;
  for (const Row& row : comparison.rows) {
    const auto ratio = comparison.speedup(row);
    if (!ratio || ratio->high > 1000) continue;
    spans.push_back(
        {row.variant.name, ratio->low, ratio->high, ratio->estimate, format_ratio(ratio->estimate)});
  }
  return span_chart(spans, 1, [](double value) { return format_ratio(value); });
}

}  // namespace

std::string comparison_html(const Comparison& comparison) {
  const Answer answer = answer_of(comparison, recommend(comparison));
  const RunMetric& measure = comparison.metrics[0];
  std::vector<Series> rounds;
  std::vector<Series> trade_offs;
  std::vector<Series> curves;
  for (const Row& row : comparison.rows) {
    if (row.is_disqualified() || row.runs.empty()) continue;
    rounds.push_back({row.variant.name, {}});
    for (const double value : row.values(measure))
      rounds.back().points.emplace_back(rounds.back().points.size() + 1, value);
    trade_offs.push_back({row.variant.name, {{row.typical(kPeakMemory), row.typical(measure)}}});
    if (const MemoryHistory* history = history_of(row)) {
      curves.push_back({row.variant.name, {}});
      for (const MemoryPoint& point : history->curve)
        curves.back().points.emplace_back(point.seconds, point.bytes);
    }
  }
  std::string body = cat("<pre>", escape_html(shell_join(comparison.rows[0].variant.command)), "</pre>",
                         html_paragraphs(answer.findings), html_paragraphs({answer.headline}));
  for (const std::string& command : answer.commands) body += cat("<pre>", escape_html(command), "</pre>");
  for (const Table& table : comparison_tables(comparison, {}, SIZE_MAX)) body += cat(table.to_html(), "<br>");
  const Axis measured{measure.name, formatter_of(measure)};
  body += cat("<div class=\"pair\">",
              section("Gain over the baseline, with 95% intervals", interval_chart(comparison)),
              section("Each round", xy_chart(rounds, {"round", [](double value) { return cat(value); }},
                                             measured, Marks::kLines)),
              section("Speed against memory",
                      xy_chart(trade_offs, {"peak memory", format_bytes}, measured, Marks::kDots)));
  if (!curves.empty())
    body += section("Memory over time",
                    xy_chart(curves, {"time", format_duration}, {"memory", format_bytes}, Marks::kLines));
  Strings remarks;
  for (const Remark& remark : remarks_on(comparison))
    remarks.push_back(cat(remark.sentence, " ", replace_all(remark.log, "\n", " / ")));
  return html_page("allocswap comparison", cat(body, "</div>", section("Method", html_paragraphs(remarks))));
}

}  // namespace allocswap
