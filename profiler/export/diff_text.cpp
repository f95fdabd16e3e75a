#include <algorithm>

#include "profiler/export/report.h"
#include "profiler/export/site_text.h"
#include "support/escape.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

Estimate total_change(const ReportRequest& request, const SiteMetric& metric) {
  return total_of(request.profile, metric) - total_of(*request.base, metric);
}

// "+1.20 MiB (+20%)"
std::string total_change_in_words(const ReportRequest& request, const SiteMetric& metric) {
  const double change = total_change(request, metric).value, before = total_of(*request.base, metric).value;
  return cat(format_amount(metric, change, true),
             before >= 1 && std::abs(change) >= 0.5
                 ? cat(" (", change > 0 ? "+" : "-", format_percent(std::abs(change) / before), ")")
                 : "");
}

// Those that moved furthest, whichever way. They stay in their order.
void keep_largest_changes(std::vector<HotSpot>& spots, const SiteMetric& metric, size_t most) {
  auto first_dropped = spots.begin(), past_dropped = spots.end();
  for (size_t kept = 0; kept < most && first_dropped != past_dropped; ++kept) {
    const bool is_growth = first_dropped->change(metric).value >= -past_dropped[-1].change(metric).value;
    is_growth ? ++first_dropped : --past_dropped;
  }
  spots.erase(first_dropped, past_dropped);
}

std::vector<HotSpot> changed_spots(const ReportRequest& request, const SiteMetric& metric) {
  std::vector<HotSpot> spots = request.hot_spots(metric);
  std::erase_if(spots, [&](const HotSpot& spot) { return !spot.change(metric).differs_from_zero(); });
  return spots;
}

Table table_of_changes(std::vector<HotSpot> spots, std::string_view what, const SiteMetric& metric,
                       size_t rows, const Style& style) {
  const size_t changed = spots.size();
  keep_largest_changes(spots, metric, rows);
  Table table({std::string(metric.name), "", "before", "after", cat(what, " that grew or shrank < callers")},
              "rlrrl");
  for (const HotSpot& spot : spots) {
    const Estimate change = spot.change(metric);
    const std::string amount = format_amount(metric, change.value, true);
    table.add({change.value > 0 ? style.bad(amount) : style.good(amount), style.dim(error_bar(change)),
               format_amount(metric, (spot.before.*metric.figure).value),
               format_amount(metric, (spot.figures.*metric.figure).value), site_cell(spot, style, 40)});
  }
  if (changed > spots.size())
    table.add({"", "", "", "", style.dim(cat("and ", changed - spots.size(), " more; see --top"))});
  return table;
}

std::string ending_of(const RunSummary& summary) {
  return summary.exit_code ? cat("ended with status ", *summary.exit_code) : "was still running";
}

std::string put_in_words(const Mismatch& mismatch, const Profile& newer, const Profile& base) {
  const RunSummary &one = newer.summary, &other = base.summary;
  switch (mismatch.kind) {
    case Mismatch::kCommand:
      return cat("the base ran another command: ", shorten(other.command, 200));
    case Mismatch::kBackend:
      return cat("the base ran on ", other.spec, ", and this on ", one.spec);
    case Mismatch::kEnding:
      return cat("the base ", ending_of(other), ", and this ", ending_of(one));
    case Mismatch::kDuration:
      return cat("they were cut off after different times, the base after ",
                 format_duration(other.use.seconds), " and this after ", format_duration(one.use.seconds));
    case Mismatch::kRuns:
      return cat("the base has ", plural(base.runs, "run"), ", and this has ", newer.runs);
    case Mismatch::kCoverage:
      return "a recording misses part of its program";
    default:
      return cat(base_name(mismatch.module),
                 " was rebuilt and has no names, so its sites cannot be matched; give --debug-dir");
  }
}

}  // namespace

std::vector<HotSpot> ReportRequest::listed_spots() const {
  std::vector<HotSpot> listed = hot_spots(chosen_metric());
  if (top != 0) keep_largest_changes(listed, chosen_metric(), top);
  return listed;
}

std::optional<std::pair<double, double>> outside_malloc_change(const ReportRequest& request) {
  const auto before = ReportRequest{*request.base}.diagnosis().end.value_or(MemoryParts{}).outside_malloc;
  const auto after = request.diagnosis().end.value_or(MemoryParts{}).outside_malloc;
  if (!before || !after || request.profile.is_filtered()) return std::nullopt;
  // Stacks and the recording itself vary by less.
  if (std::abs(*after - *before) < std::max(*before / 5, 8.0 * kMiB)) return std::nullopt;
  return std::pair(*before, *after);
}

std::string diff_verdict(const ReportRequest& request) {
  std::array<Strings, 2> grew_and_shrank;
  bool has_moved = false;
  for (const SiteMetric& metric : request.metrics()) {
    const Estimate change = total_change(request, metric);
    has_moved = has_moved || !changed_spots(request, metric).empty();
    if (change.differs_from_zero())
      grew_and_shrank[change.value > 0 ? 0 : 1].push_back(
          cat(metric.name, " ", total_change_in_words(request, metric)));
  }
  if (const auto outside = outside_malloc_change(request)) {
    const auto [before, after] = *outside;
    grew_and_shrank[after > before ? 0 : 1].push_back(
        cat("memory outside malloc from ", format_bytes(before), " to ", format_bytes(after)));
  }
  const auto& [grew, shrank] = grew_and_shrank;
  if (grew.empty() && shrank.empty())
    return has_moved ? "No total changed beyond its error bar, but some sites did."
                     : "Nothing grew or shrank beyond its error bar.";
  return cat(grew.empty() ? "No total grew." : cat("Grew: ", join(grew, ", "), "."),
             shrank.empty() ? "" : cat(" Shrank: ", join(shrank, ", "), "."));
}

Strings mismatch_sentences(const ReportRequest& request) {
  Strings sentences;
  for (const Mismatch& mismatch :
       find_mismatches(request.profile, *request.base, request.hot_spots(request.chosen_metric())))
    sentences.push_back(
        cat("The runs are not comparable: ", put_in_words(mismatch, request.profile, *request.base), "."));
  return sentences;
}

Table totals_table(const ReportRequest& request) {
  Table table({request.profile.lacks_sites ? "chosen sites" : "total", "before", "after", "change", ""},
              "lrrrl");
  for (const SiteMetric& metric : request.metrics()) {
    const Estimate change = total_change(request, metric);
    table.add({std::string(metric.name), format_amount(metric, total_of(*request.base, metric).value),
               format_amount(metric, total_of(request.profile, metric).value),
               total_change_in_words(request, metric),
               change.margin() >= 0.5 ? cat("±", format_amount(metric, change.margin())) : ""});
  }
  return table;
}

Table change_table(const ReportRequest& request, const SiteMetric& metric, size_t rows) {
  return table_of_changes(changed_spots(request, metric), "site", metric, rows, request.style);
}

Table mapping_change_table(const ReportRequest& request, size_t rows) {
  std::vector<HotSpot> spots = request.all_spots().of_mappings(request.profile).ranked(kResident);
  const double least = request.top != 0 ? 1 : 1.0 * kMiB;
  std::erase_if(spots, [&](const HotSpot& spot) { return std::abs(spot.change(kResident).value) < least; });
  return table_of_changes(std::move(spots), "site outside malloc", kResident, rows, request.style);
}

std::string gate_failure(const ReportRequest& request, const std::vector<GrowthLimit>& limits) {
  constexpr size_t kMostNamed = 5;
  std::string text;
  for (const GrowthLimit& limit : limits) {
    if (!limit.is_exceeded(request.profile, *request.base)) continue;
    const SiteMetric& metric = *limit.metric;
    text += cat("allocswap: ", metric.name, " grew by ", total_change_in_words(request, metric),
                ", which is above the limit of +",
                limit.is_share ? format_percent(limit.amount) : format_amount(metric, limit.amount), "\n");
    std::vector<HotSpot> spots = changed_spots(request, metric);
    std::erase_if(spots, [&](const HotSpot& spot) { return spot.change(metric).value < 0; });
    if (spots.empty()) text += "  No one site grew beyond its error bar; profile both runs with --exact.\n";
    for (const HotSpot& spot : std::span(spots).first(std::min(spots.size(), kMostNamed))) {
      const Estimate change = spot.change(metric);
      text += cat("  ", format_amount(metric, change.value, true), " ", error_bar(change), "  ",
                  site_cell(spot, {}, 0), "\n");
    }
  }
  return text;
}

}  // namespace allocswap
