#include "profiler/format/summary_json.h"

#include <algorithm>
#include <cmath>

namespace allocswap {
namespace {

// With `everything` false, functions and sizes that were never used are left out.
void add_counts(const Counts& counts, bool everything, Json& json) {
  json["totals"] = totals_to_json(counts);
  Json& allocating = json["allocations_by_function"] = Json::object();
  for (size_t index = 0; index < counts.calls.size(); ++index) {
    if (!everything && counts.calls[index] == 0) continue;
    allocating[recording::kAllocatingNames[index]] = {{"calls", counts.calls[index]},
                                                      {"bytes", counts.bytes[index]}};
  }
  Json& freeing = json["frees_by_function"] = Json::object();
  for (size_t index = 0; index < counts.free_calls.size(); ++index) {
    freeing[recording::kFreeingNames[index]] = counts.free_calls[index];
  }
  Json& sizes = json["sizes"] = Json::array();
  for (size_t index = 0; index < counts.sizes.size(); ++index) {
    if (counts.sizes[index] == 0) continue;
    const bool is_last = index + 1 == counts.sizes.size();
    sizes.push_back(
        {{"up_to", is_last ? Json() : Json(uint64_t{8} << index)}, {"calls", counts.sizes[index]}});
  }
}

Counts read_counts(const Json& json) {
  Counts counts;
  for (size_t index = 0; index < counts.calls.size(); ++index) {
    const Json function =
        json.at("allocations_by_function").value(recording::kAllocatingNames[index], Json::object());
    counts.calls[index] = function.value("calls", uint64_t{0});
    counts.bytes[index] = function.value("bytes", uint64_t{0});
  }
  for (size_t index = 0; index < counts.free_calls.size(); ++index) {
    counts.free_calls[index] =
        json.at("frees_by_function").value(recording::kFreeingNames[index], uint64_t{0});
  }
  for (const Json& size : json.at("sizes")) {
    const Json& limit = size.at("up_to");
    counts.sizes[recording::size_class(limit.is_null() ? SIZE_MAX : limit.get<size_t>())] +=
        size.at("calls").get<uint64_t>();
  }
  return counts;
}

Json census_to_json(const CensusOfProcess& census) {
  Json json{{"outcome", CensusOfProcess::kNames.at(census.outcome)}};
  visit_census(census, [&](std::string_view name, double number) {
    if (number > 0) json[std::string(name)] = name == "seconds" ? Json(number) : Json(std::llround(number));
  });
  return json;
}

CensusOfProcess read_census(const Json& json) {
  const auto& names = CensusOfProcess::kNames;
  const auto* name = std::find(names.begin(), names.end(), json.value("outcome", std::string()));
  CensusOfProcess census;
  if (name != names.end()) census.outcome = static_cast<CensusOfProcess::Outcome>(name - names.begin());
  visit_census(census, [&](const char* field, double& number) {
    number = std::clamp(json.value(field, 0.0), 0.0, 1e18);
  });
  return census;
}

Json process_to_json(const ProcessSummary& process) {
  Json json{{"pid", process.pid},
            {"parent_pid", process.parent_pid},
            {"program", process.program},
            {"forked", process.forked},
            {"allocator", process.allocator},
            {"huge_pages_disabled", process.huge_pages_disabled},
            {"threads", process.threads},
            {"count", process.count}};
  add_counts(process.counts, false, json);
  if (process.peak.value > 0) add_heap_totals(process.peak, process.live, json["totals"]);
  if (process.largest_peak > 0) json["totals"]["largest_peak_bytes"] = std::llround(process.largest_peak);
  if (process.census.outcome != CensusOfProcess::kNotTaken) json["census"] = census_to_json(process.census);
  return json;
}

Estimate read_total(const Json& totals, const std::string& name) {
  const double value = totals.value(name + "_bytes", 0.0);
  const double margin = totals.value(name + "_margin_bytes", 0.0);
  if (!(value >= 0 && value < 1e30 && margin >= 0 && margin < 1e30))
    throw std::out_of_range("a total is out of range");
  return {value, std::pow(margin / Estimate::kMarginInDeviations, 2)};
}

}  // namespace

ProcessSummary process_from_json(const Json& json) {
  return {.pid = json.at("pid"),
          .parent_pid = json.at("parent_pid"),
          .forked = json.at("forked"),
          .huge_pages_disabled = json.at("huge_pages_disabled"),
          .program = json.at("program"),
          .allocator = json.at("allocator"),
          .threads = json.at("threads"),
          .counts = read_counts(json),
          .live = read_total(json.at("totals"), "leaked"),
          .peak = read_total(json.at("totals"), "peak"),
          .count = std::max(json.value("count", uint64_t{1}), uint64_t{1}),
          .largest_peak = read_total(json.at("totals"), "largest_peak").value,
          .census = read_census(json.value("census", Json::object()))};
}

Json parts_to_json(const std::optional<MemoryParts>& known) {
  const auto whole_or_null = [](const std::optional<double>& bytes) {
    return bytes ? Json(std::llround(*bytes)) : Json();
  };
  const MemoryParts parts = known.value_or(MemoryParts{});
  return {{"resident_bytes", known ? whole_or_null(parts.resident) : Json()},
          {"live_bytes", whole_or_null(parts.live)},
          {"allocator_bytes", whole_or_null(parts.allocator)},
          {"outside_malloc_bytes", whole_or_null(parts.outside_malloc)},
          {"file_bytes", whole_or_null(parts.files)}};
}

void add_heap_totals(const Estimate& peak, const Estimate& leaked, Json& totals) {
  totals["peak_bytes"] = std::llround(peak.value);
  totals["peak_margin_bytes"] = std::llround(peak.margin());
  totals["leaked_bytes"] = std::llround(leaked.value);
  totals["leaked_margin_bytes"] = std::llround(leaked.margin());
}

Json totals_to_json(const Counts& counts) {
  return {{"allocations", counts.allocations()},
          {"frees", counts.frees()},
          {"allocated_bytes", counts.allocated_bytes()}};
}

Json summary_to_json(const RunSummary& summary) {
  const ResourceUse& use = summary.use;
  Json json{{"format_version", 1},
            {"partial", summary.is_partial},
            {"exit_code", or_null(summary.exit_code)},
            {"command", summary.command},
            {"backend", summary.spec},
            {"start_time", summary.start_time},
            {"attached", summary.is_attached},
            {"served_by", summary.allocator_titles}};
  add_counts(total_counts(summary.processes), true, json);
  json["resources"] = {{"seconds", use.seconds},
                       {"user_seconds", use.user_seconds},
                       {"system_seconds", use.system_seconds},
                       {"minor_faults", std::llround(use.minor_faults)},
                       {"major_faults", std::llround(use.major_faults)},
                       {"peak_rss_bytes", std::llround(use.peak_resident_bytes)},
                       {"huge_page_share", or_null(use.huge_page_share)},
                       {"least_outside_malloc_bytes", std::llround(summary.outside_malloc_bytes)}};
  json["direct"] = {{"bound_calls", summary.binding.bound_calls},
                    {"inlined_calls", summary.binding.inlined_calls},
                    {"private_pages", summary.binding.private_pages}};
  json["lost"] = {{"processes", summary.losses.processes},
                  {"threads", summary.losses.threads},
                  {"samples", summary.losses.samples},
                  {"damaged_records", summary.losses.damaged_records},
                  {"sandboxed_processes", summary.losses.sandboxed}};
  Json& left_out = json["left_out"] = Json::array();
  for (const auto& [program, kind, runs] : summary.left_out)
    left_out.push_back({{"program", program}, {"reason", ObstacleKinds::kNames[kind]}, {"runs", runs}});
  json["notes"] = summary.notes;
  Json& processes = json["processes"] = Json::array();
  for (const ProcessSummary& process : summary.processes) processes.push_back(process_to_json(process));
  return json;
}

RunSummary summary_from_json(const Json& json) {
  RunSummary summary;
  summary.command = json.at("command");
  summary.spec = json.at("backend");
  summary.start_time = json.value("start_time", 0.0);
  if (!json.at("exit_code").is_null()) summary.exit_code = json.at("exit_code").get<int>();
  summary.is_attached = json.value("attached", false);
  summary.is_partial = json.value("partial", false);
  json.at("served_by").get_to(summary.allocator_titles);
  const Json& use = json.at("resources");
  summary.use = {use.at("seconds"),
                 use.at("user_seconds"),
                 use.at("system_seconds"),
                 use.at("minor_faults"),
                 use.at("major_faults"),
                 use.at("peak_rss_bytes"),
                 std::nullopt};
  if (!use.at("huge_page_share").is_null())
    summary.use.huge_page_share = use.at("huge_page_share").get<double>();
  summary.outside_malloc_bytes = use.value("least_outside_malloc_bytes", 0.0);
  const Json& direct = json.at("direct");
  summary.binding = {direct.at("bound_calls"), direct.at("inlined_calls"), direct.at("private_pages")};
  const Json& lost = json.at("lost");
  summary.losses = {lost.at("processes"), lost.at("threads"), lost.at("samples"), lost.at("damaged_records"),
                    lost.value("sandboxed_processes", uint64_t{0})};
  for (const Json& item : json.value("left_out", Json::array())) {
    const auto& names = ObstacleKinds::kNames;
    const auto* name = std::find(names.begin(), names.end(), item.at("reason").get<std::string>());
    if (name != names.end())
      summary.left_out.push_back(
          {item.at("program"), static_cast<ObstacleKinds::Kind>(name - names.begin()), item.at("runs")});
  }
  json.at("notes").get_to(summary.notes);
  return summary;
}

}  // namespace allocswap
