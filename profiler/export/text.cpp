#include <algorithm>
#include <cmath>

#include "profiler/export/report.h"
#include "profiler/export/summary_text.h"
#include "support/escape.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

std::string format_amount(const SiteMetric& metric, double value, bool with_sign) {
  return cat(with_sign && value >= 0.5 ? "+" : "",
             metric.is_bytes ? format_bytes(value) : format_count(value));
}

std::string error_bar(const Estimate& estimate) {
  if (estimate.variance <= 0 || estimate.value == 0) return "";
  return cat(
      "±",
      format_fixed(std::clamp(std::ceil(100 * estimate.margin() / std::abs(estimate.value)), 1.0, 999.0), 0),
      "%");
}

std::string describe(const HotSpot& spot, const Style& style, size_t width) {
  const std::string head = shorten(printable(spot.function), width);
  std::string tail = spot.place.empty() ? "" : cat(" (", spot.place, ")");
  for (const std::string& caller : spot.callers) tail += cat(" < ", caller);
  const size_t room = width - display_width(head);
  return room < 8 ? head : cat(head, style.dim(shorten(printable(tail), room)));
}

std::string heap_line(const ReportRequest& request) {
  const Profile& profile = request.profile;
  const SiteFigures total = profile.total();
  if (request.base != nullptr) {
    Strings changes;
    for (const SiteMetric& metric : kSiteMetrics)
      changes.push_back(cat(format_amount(metric, (total.*metric.figure).value, true), " ", metric.name));
    return cat(request.style.dim("change    "), join(changes, ", "), "\n");
  }
  const auto with_bar = [](const Estimate& bytes) {
    return cat(format_bytes(bytes.value), bytes.variance > 0 && bytes.value > 0 ? " " : "", error_bar(bytes));
  };
  return cat(request.style.dim("heap      "), "peak ", with_bar(profile.peak()),
             profile.summary.processes.size() > 1 ? " (seen at one time)" : "", ", ",
             with_bar(profile.leaked()), profile.summary.exit_code ? " never freed; " : " live; ",
             profile.is_sampled() ? cat(format_count(total.samples), " samples") : "every call recorded",
             "\n");
}

std::string lifetime_of(const SiteFigures& figures) {
  const double seconds = figures.typical_lifetime();
  if (seconds == 0) return figures.is_mostly_unfreed() ? "unfreed" : "-";
  return cat(figures.is_mostly_unfreed() ? ">" : "", format_duration(seconds));
}

std::string symbol_hint(const std::vector<HotSpot>& spots) {
  const auto top = std::span(spots).first(std::min<size_t>(spots.size(), 5));
  const auto unnamed = std::find_if(top.begin(), top.end(), [](const HotSpot& spot) { return !spot.named; });
  if (unnamed == top.end()) return "";
  return cat(
      "For names in ", base_name(unnamed->module),
      ", install its debug package, set DEBUGINFOD_URLS or pass --debug-dir, and run 'allocswap report'.");
}

std::string rate_line(const RunSummary& summary, const RunSummary& earlier, const Style& style) {
  const Counts counts = total_counts(summary.processes);
  const Counts before = total_counts(earlier.processes);
  const auto rate = [&](uint64_t (Counts::*total)() const) {
    return static_cast<double>((counts.*total)() - (before.*total)()) /
           (summary.use.seconds - earlier.use.seconds);
  };
  return cat(style.dim("now       "), format_count(rate(&Counts::allocations)), " allocations/s, ",
             format_count(rate(&Counts::frees)), " frees/s, ", format_bytes(rate(&Counts::allocated_bytes)),
             "/s\n");
}

Table hot_spot_table(const ReportRequest& request, const SiteMetric& metric, size_t rows) {
  const bool is_diff = request.base != nullptr;
  const bool is_wide = request.style.width >= 100 && !is_diff;
  const double total = (request.profile.total().*metric.figure).value;
  const auto wide = [&](const std::string& text) { return is_wide ? text : ""; };
  const bool sums_peaks = metric.figure == &SiteFigures::peak && request.profile.summary.processes.size() > 1;
  Table table({sums_peaks ? "peaks, summed" : std::string(metric.name), "", is_diff ? "" : "share",
               is_diff ? "" : "size", wide("lifetime"), wide("temp"), wide("x-thread"),
               is_diff ? "site that grew < callers" : "site < callers"},
              "rlrrrrrl");
  const size_t figures_width = is_wide ? 62 : 38;
  const size_t site_width =
      request.style.is_terminal ? std::max(request.style.width, figures_width + 20) - figures_width : 120;
  for (const HotSpot& spot : request.hot_spots(metric, rows)) {
    const SiteFigures& figures = spot.figures;
    const Estimate& amount = figures.*metric.figure;
    if (amount.value < 0.5) break;
    const auto share_of_calls = [&](double part) {
      return part > 0 ? format_percent(part / figures.allocations.value) : "-";
    };
    table.add({format_amount(metric, amount.value, is_diff), request.style.dim(error_bar(amount)),
               is_diff ? "" : format_percent(amount.value / total),
               is_diff ? "" : format_bytes(figures.typical_size()), wide(lifetime_of(figures)),
               wide(share_of_calls(figures.temporary.value)), wide(share_of_calls(figures.foreign_frees)),
               describe(spot, request.style, site_width)});
  }
  return table;
}

std::string timeline_lines(const Profile& profile, const Style& style) {
  if (profile.timeline.size() < 8) return "";
  constexpr size_t kColumns = 50;
  const double duration = profile.timeline.back().seconds;
  std::vector<double> live;
  std::vector<double> resident;
  size_t at = 0;
  for (size_t column = 1; column <= kColumns; ++column) {
    while (at + 1 < profile.timeline.size() &&
           profile.timeline[at].seconds < duration * static_cast<double>(column) / kColumns)
      ++at;
    live.push_back(profile.timeline[at].live_bytes);
    resident.push_back(profile.timeline[at].resident_bytes);
  }
  const double top = std::max(*std::max_element(live.begin(), live.end()),
                              *std::max_element(resident.begin(), resident.end()));
  return cat(style.dim("live      "), style.sparkline(live, top, kColumns), " ", format_bytes(live.back()),
             "\n", style.dim("RSS       "), style.sparkline(resident, top, kColumns), " ",
             format_bytes(resident.back()), "\n");
}

}  // namespace

std::string top_screen(const ReportRequest& request, const RunSummary& earlier) {
  const Style& style = request.style;
  const std::string text =
      cat(summary_lines(request.profile.summary, style), rate_line(request.profile.summary, earlier, style),
          timeline_lines(request.profile, style),
          style.dim("keys      a allocations, b bytes, p peak, l live, t temporary, q quit"), "\n\n");
  const size_t used = std::count(text.begin(), text.end(), '\n') + 2;
  return text +
         hot_spot_table(request, *request.metric, style.height - std::min(used, style.height)).to_text(style);
}

std::string saved_line(const std::string& path) {
  return cat("Saved. For a flame graph: allocswap report ", shell_quote(path), " -o profile.html\n");
}

std::string text_report(const ReportRequest& request) {
  const Profile& profile = request.profile;
  const Style& style = request.style;
  std::string text = cat(summary_lines(profile.summary, style), heap_line(request));
  if (request.base == nullptr) text += timeline_lines(profile, style);
  const bool many_processes = profile.summary.processes.size() > 1 && request.base == nullptr;
  const size_t rows = style.height < 36 || many_processes ? 3 : 5;
  std::vector<Table> tables;
  if (request.metric != nullptr) {
    tables.push_back(hot_spot_table(request, *request.metric, 20));
  } else {
    for (const SiteMetric& metric :
         std::span(kSiteMetrics).first(request.base != nullptr ? kSiteMetrics.size() : 3))
      tables.push_back(hot_spot_table(request, metric, &metric == kSiteMetrics.data() ? rows + 1 : rows - 1));
  }
  if (many_processes) tables.push_back(process_table(profile.summary, 4));
  const size_t heading_size = text.size();
  for (const Table& table : tables) {
    if (!table.empty()) text += cat("\n", table.to_text(style));
  }
  if (text.size() == heading_size)
    text += request.base != nullptr ? "\nNothing grew.\n" : "\nNo site has any.\n";

  const std::vector<HotSpot> spots = request.hot_spots(request.chosen_metric());
  Strings sentences = caveats(profile.summary);
  if (const std::string hint = symbol_hint(spots); !hint.empty()) sentences.push_back(hint);
  if (request.base == nullptr && !profile.sites.empty()) {
    const std::vector<WordedFinding> findings = worded_findings(request, spots);
    for (const WordedFinding& finding : findings)
      sentences.push_back(cat("* ", finding.evidence, " ", finding.advice));
    if (findings.empty())
      sentences.emplace_back(
          "No wasteful pattern stands out. 'allocswap compare' shows whether another allocator is faster.");
  }
  if (!sentences.empty()) text += "\n";
  for (const std::string& sentence : sentences) text += style.paragraph(printable(sentence), "  ");
  return text;
}

}  // namespace allocswap
