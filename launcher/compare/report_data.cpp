// The exports for scripts. Their first fields are hyperfine's.
#include <sys/utsname.h>

#include <algorithm>
#include <thread>

#include "launcher/backend/huge_page_mode.h"
#include "launcher/backend/library.h"
#include "launcher/compare/report.h"
#include "profiler/analysis/summary_json.h"
#include "support/error.h"
#include "support/escape.h"

namespace allocswap {
namespace {

Json ratio_to_json(const std::optional<Ratio>& ratio) {
  return ratio ? Json{{"estimate", ratio->estimate}, {"low", ratio->low}, {"high", ratio->high}} : Json();
}

Json hyperfine_fields(const Row& row) {
  const std::vector<double> times = row.values(kTime);
  const auto unless_empty = [&](double value) { return times.empty() ? Json() : Json(value); };
  std::vector<double> user;
  std::vector<int64_t> memory;
  std::vector<int> exit_codes;
  for (const RunResult& run : row.runs) {
    user.push_back(run.use.user_seconds);
    memory.push_back(std::llround(run.use.peak_resident_bytes));
    exit_codes.push_back(exit_code_of(run.wait_status));
  }
  return {{"command", paste_line(row.variant)},
          {"mean", unless_empty(mean(times))},
          {"stddev", times.size() < 2 ? Json() : Json(standard_deviation(times))},
          {"median", unless_empty(median(times))},
          {"user", unless_empty(mean(user))},
          {"system", unless_empty(mean(row.values(kSystemTime)))},
          {"min", times.empty() ? Json() : Json(*std::min_element(times.begin(), times.end()))},
          {"max", times.empty() ? Json() : Json(*std::max_element(times.begin(), times.end()))},
          {"times", times},
          {"memory_usage_byte", memory},
          {"exit_codes", exit_codes},
          {"parameters", {{"backend", row.variant.spec.text()}}}};
}

Json result_to_json(const Comparison& comparison, const Row& row) {
  Json json = hyperfine_fields(row);
  json["name"] = row.variant.name;
  json["speedup"] = ratio_to_json(comparison.speedup(row));
  json["verdict"] = name_of(comparison.verdict(row));
  json["note"] = row.note;
  json["stderr_tail"] = row.log;
  json["page_faults"] = row.values(kFaults);
  json["huge_page_share"] = row.lone ? or_null(row.lone->use.huge_page_share) : Json();
  json["served_by"] =
      row.lone && row.lone->summary ? Json(row.lone->summary->allocator_titles) : Json::object();
  json["memory"] = {{"peak_bytes", row.typical(kPeakMemory)},
                    {"mean_bytes", row.typical(kMeanMemory)},
                    {"held_bytes", row.typical(kHeldMemory)}};
  if (const MemoryHistory* history = history_of(row)) {
    json["memory"]["growing"] = is_still_growing(row);
    for (const MemoryPoint& point : history->curve)
      json["memory"]["curve"].push_back({point.seconds, point.bytes});
  }
  for (const Measure& measure : comparison.measures) {
    json["metrics"][measure.name] = {{"better", measure.higher_is_better ? "higher" : "lower"},
                                     {"values", row.values(measure)},
                                     {"gain", ratio_to_json(comparison.ratio(row, measure))},
                                     {"verdict", name_of(comparison.verdict(row, measure))}};
  }
  return json;
}

Json host_to_json(const Comparison& comparison) {
  utsname system{};
  uname(&system);
  Json libraries = Json::object();
  for (const Row& row : comparison.rows) {
    if (row.lone && row.lone->summary) libraries.update(row.lone->summary->allocator_titles);
  }
  return {{"name", system.nodename},
          {"kernel", system.release},
          {"cpus", std::thread::hardware_concurrency()},
          {"huge_page_mode", kernel_huge_page_mode()},
          {"libraries", libraries}};
}

}  // namespace

std::string comparison_json(const Comparison& comparison, const Advice& advice) {
  const Row& baseline = comparison.rows[0];
  Json json{{"format_version", 1},
            {"schedule", name_of(comparison.schedule)},
            {"schedule_reason", comparison.schedule_reason},
            {"groups", comparison.groups},
            {"rounds", comparison.rounds},
            {"precision", comparison.precision},
            {"interrupted", comparison.interrupted},
            {"recommended", advice.recommended->variant.name},
            {"advice", advice.sentences},
            {"notes", comparison.notes},
            {"host", host_to_json(comparison)},
            {"totals", baseline.lone && baseline.lone->summary
                           ? totals_to_json(total_counts(baseline.lone->summary->processes))
                           : Json()}};
  for (const Row& row : comparison.rows) json["results"].push_back(result_to_json(comparison, row));
  return to_text(json);
}

std::string comparison_csv(const Comparison& comparison, const Advice& /*advice*/) {
  const Strings paths = split(
      "command mean stddev median user system min max name speedup/estimate speedup/low speedup/high "
      "verdict memory/peak_bytes memory/mean_bytes memory/held_bytes",
      " ");
  std::string text = cat(replace_all(join(paths, ","), "/", "_"), "\n");
  for (const Row& row : comparison.rows) {
    const Json json = result_to_json(comparison, row);
    Strings cells;
    for (const std::string& path : paths) {
      const Json::json_pointer pointer(cat("/", path));
      const Json value = json.contains(pointer) ? json.at(pointer) : Json();
      cells.push_back(value.is_string() ? escape_csv(value.get<std::string>())
                      : value.is_null() ? ""
                                        : value.dump());
    }
    text += cat(join(cells, ","), "\n");
  }
  return text;
}

}  // namespace allocswap
