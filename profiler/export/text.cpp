#include <algorithm>
#include <cmath>

#include "profiler/export/census_text.h"
#include "profiler/export/report.h"
#include "profiler/export/site_text.h"
#include "profiler/export/summary_text.h"
#include "support/escape.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

std::string labelled(std::string_view label, const std::string& text, const Style& style) {
  return text.empty() ? ""
                      : cat(style.dim(label), wrap(text, style.width - label.size(), "          "), "\n");
}

// Several processes need not have had their bytes at one time.
std::string heap_sentence(const Profile& profile) {
  const bool is_summed = profile.runs > 1 || profile.is_filtered() || profile.window,
             is_tree = profile.summary.processes.size() > 1;
  const SiteFigures total = profile.total();
  return cat(
      profile.summary.is_attached ? "since attaching: " : "",
      profile.lacks_sites ? "of the chosen sites: " : "",
      profile.goes_by_sites() ? cat(format_count(total.allocations.value), " allocations, ",
                                    format_bytes(total.bytes.value), " in all, ")
                              : "",
      "peak ", with_error_bar(profile.peak()),
      !is_tree    ? ""
      : is_summed ? " (summed)"
                  : " (seen at one time)",
      ", ", with_error_bar(profile.leaked()),
      profile.window              ? " gained"
      : profile.summary.exit_code ? " never freed"
                                  : " live",
      is_tree && profile.summary.exit_code ? " (summed)" : "",
      profile.kept_by_runtime > 0 ? cat(" beside the runtime's ", format_bytes(profile.kept_by_runtime)) : "",
      "; ", profile.is_sampled() ? cat(format_count(total.samples), " samples") : "every call recorded");
}

std::string lifetime_of(const SiteFigures& figures) {
  const double seconds = figures.typical_lifetime();
  if (seconds == 0) return figures.is_mostly_unfreed() ? "unfreed" : "-";
  return cat(figures.is_mostly_unfreed() ? ">" : "", format_duration(seconds));
}

std::string symbol_hint(const ReportRequest& request) {
  const auto figure = request.chosen_metric().figure;
  std::vector<HotSpot> spots = request.hot_spots(request.chosen_metric(), 5);
  const double least = spots.empty() ? 0 : (spots[0].figures.*figure).value / 1000;
  std::erase_if(spots, [&](const HotSpot& spot) { return (spot.figures.*figure).value < least; });
  for (const Cause& cause : request.diagnosis().causes) {
    if (cause.spot) spots.insert(spots.begin(), *cause.spot);
  }
  const auto unnamed =
      std::find_if(spots.begin(), spots.end(), [](const HotSpot& spot) { return !spot.named; });
  if (unnamed == spots.end()) return "";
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
  const bool is_wide = request.style.width >= 100;
  const double total = (request.profile.total().*metric.figure).value;
  const auto wide = [&](const std::string& text) { return is_wide ? text : ""; };
  const bool sums_peaks = metric.figure == &SiteFigures::peak && request.profile.summary.processes.size() > 1;
  Table table({sums_peaks ? "peaks, summed" : std::string(metric.name), "", "share", "size", wide("lifetime"),
               wide("temp"), wide("x-thread"), "site < callers"},
              "rlrrrrrl");
  for (const HotSpot& spot : request.hot_spots(metric, rows)) {
    const SiteFigures& figures = spot.figures;
    const Estimate& amount = figures.*metric.figure;
    if (amount.value < 0.5) break;
    const auto share_of_calls = [&](double part) {
      return part > 0 ? format_percent(part / figures.allocations.value) : "-";
    };
    table.add({format_amount(metric, amount.value), request.style.dim(error_bar(amount)),
               format_percent(amount.value / total), format_bytes(figures.typical_size()),
               wide(lifetime_of(figures)), wide(share_of_calls(figures.temporary.value)),
               wide(share_of_calls(figures.foreign_frees)),
               site_cell(spot, request.style, is_wide ? 62 : 38)});
  }
  return table;
}

Table mapping_table(const ReportRequest& request, size_t rows) {
  const Diagnosis& diagnosis = request.diagnosis();
  const double least =
      request.top != 0 ? 1 : std::max(diagnosis.end.value_or(MemoryParts{}).resident / 20, 1.0 * kMiB);
  Table table({"resident", "mmap calls", "site outside malloc < callers"}, "rrl");
  for (const auto& [spot, bytes] :
       std::span(diagnosis.mappings).first(std::min(rows, diagnosis.mappings.size()))) {
    if (bytes >= least)
      table.add({format_bytes(bytes), format_count(spot.figures.allocations.value),
                 site_cell(spot, request.style, 24)});
  }
  return table;
}

std::vector<Table> tables_of(const ReportRequest& request) {
  const bool is_diff = request.base != nullptr;
  const bool many_processes = request.profile.summary.processes.size() > 1 && !is_diff;
  const size_t rows = request.style.height < 36 || many_processes ? 3 : 5;
  std::vector<Table> tables;
  const auto add = [&](const SiteMetric& metric, size_t usual) {
    tables.push_back(
        (is_diff ? change_table : hot_spot_table)(request, metric, request.top != 0 ? request.top : usual));
  };
  if (request.metric != nullptr) {
    add(*request.metric, 20);
  } else {
    for (const SiteMetric& metric : is_diff ? request.metrics() : request.metrics().first(3))
      add(metric, &metric == kSiteMetrics.data() ? rows + 1 : rows - 1);
  }
  tables.push_back(
      (is_diff ? mapping_change_table : mapping_table)(request, request.top != 0 ? request.top : 3));
  if (many_processes) tables.push_back(process_table(request.profile.summary, 4));
  std::erase_if(tables, [](const Table& table) { return table.empty(); });
  return tables;
}

std::string verdict_text(const ReportRequest& request) {
  const Style& style = request.style;
  std::string text;
  for (const WordedFinding& verdict : leading_verdicts(request)) {
    text += style.bold(wrap(printable(verdict.evidence), style.width)) + "\n";
    if (!verdict.advice.empty()) text += cat("  ", style.paragraph(printable(verdict.advice), "  "));
    if (!verdict.command.empty()) text += cat("    ", printable(verdict.command), "\n");
  }
  const Table grown = growth_table(request);
  return grown.empty() ? text : cat(text, "\n", grown.to_text(style));
}

std::string diff_heading(const ReportRequest& request) {
  const Style& style = request.style;
  std::string text = style.bold(wrap(diff_verdict(request), style.width)) + "\n";
  for (const std::string& sentence : mismatch_sentences(request))
    text += style.paragraph(printable(sentence), "  ");
  return cat(text, "\n", summary_lines(request.profile.summary, style), "\n",
             totals_table(request).to_text(style));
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
  const std::string text = cat(
      summary_lines(request.profile.summary, style), rate_line(request.profile.summary, earlier, style),
      labelled("latest    ", parts_sentence(request), style),
      labelled("census    ", census_sentence(request.profile), style), timeline_lines(request.profile, style),
      style.dim("keys      a allocations, b bytes, p peak, l live, t temporary, o lost, q quit"), "\n\n");
  const size_t used = std::count(text.begin(), text.end(), '\n') + 2;
  return text +
         hot_spot_table(request, *request.metric, style.height - std::min(used, style.height)).to_text(style);
}

std::string narrowing_sentence(const Profile& profile) {
  Strings parts;
  if (profile.lacks_sites) parts.emplace_back("the sites that --focus and --ignore leave");
  if (profile.lacks_processes) parts.push_back(plural(profile.summary.processes.size(), "process"));
  if (profile.window && profile.runs == 1)
    parts.push_back(cat(format_duration(profile.start()), " to ",
                        format_duration(profile.start() + profile.window->seconds), " of the run"));
  if (parts.empty()) return "";
  return cat("to ", join(parts, ", and "), profile.is_filtered() ? "; resident memory is that of all" : "",
             profile.goes_by_sites() ? "; the line of calls counts all that were made" : "");
}

std::string saved_line(const std::string& path) {
  return cat("Saved. For a flame graph: allocswap report ", shell_quote(path), " -o profile.html\n");
}

std::string text_report(const ReportRequest& request) {
  const Profile& profile = request.profile;
  const Style& style = request.style;
  std::string text =
      request.base != nullptr
          ? diff_heading(request)
          : cat(verdict_text(request), "\n", summary_lines(profile.summary, style),
                labelled("runs      ",
                         profile.runs > 1 ? cat(profile.runs, ", summed; the first is named above") : "",
                         style),
                labelled(profile.summary.exit_code ? "at end    " : "latest    ", parts_sentence(request),
                         style),
                labelled("heap      ", heap_sentence(profile), style),
                labelled("census    ", census_sentence(profile), style),
                labelled("narrowed  ", narrowing_sentence(profile), style), timeline_lines(profile, style));
  const std::vector<Table> tables = tables_of(request);
  for (const Table& table : tables) text += cat("\n", table.to_text(style));
  if (tables.empty() && request.base == nullptr)
    text += profile.lacks_sites && profile.sites.empty() ? "\nNo site is left by --focus and --ignore.\n"
                                                         : "\nNo site has any.\n";

  Strings sentences = caveats(profile.summary);
  if (const std::string hint = symbol_hint(request); !hint.empty()) sentences.push_back(hint);
  if (request.base == nullptr && !profile.sites.empty()) {
    const std::vector<Cause>& causes = request.diagnosis().causes;
    const std::vector<WordedFinding> findings = worded_findings(request);
    for (const WordedFinding& finding : findings)
      sentences.push_back(cat("* ", finding.evidence, " ", finding.advice));
    if (findings.empty() && (causes.empty() || causes[0].kind == Cause::kFinished))
      sentences.emplace_back(
          "No wasteful pattern stands out. 'allocswap compare' shows whether another allocator is faster.");
  }
  if (!sentences.empty()) text += "\n";
  for (const std::string& sentence : sentences) text += style.paragraph(printable(sentence), "  ");
  return text;
}

}  // namespace allocswap
