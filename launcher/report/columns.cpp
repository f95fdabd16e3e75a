// Every figure of a row, once, for the tables that people read and the JSON and CSV that scripts do.
#include <sys/utsname.h>

#include <algorithm>
#include <set>
#include <thread>

#include "launcher/measure/rest.h"
#include "launcher/report/comparison.h"
#include "launcher/workload/each_input.h"
#include "profiler/format/summary_json.h"
#include "support/escape.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

// A row, and the metric that its table is about.
struct Cell {
  const Comparison& comparison;
  const Row& row;
  const RunMetric& metric;
  Style style = {};

  [[nodiscard]] std::optional<Ratio> ratio() const { return comparison.ratio(row, metric); }
  [[nodiscard]] Verdict verdict() const { return reported_verdict(comparison, row, metric); }
  [[nodiscard]] bool has_runs() const { return !row.runs.empty() && !row.is_disqualified(); }
};

// The kinds of output that have a column.
enum Shown : unsigned {
  kCsv = 1,
  kRatioTable = 2,
  kResources = 4,
  kWideResources = 8,
  kServerResources = 16,
  kHistoryTable = 32,
  kSoakResources = 64,
  kRested = 128
};

struct Column {
  const char* field;  // Its path in a JSON result, or null.
  std::function<Json(const Cell&)> value;
  unsigned shown = 0;
  std::string title = {};  // Empty for the metric's own.
  char alignment = 'r';
  std::function<std::string(const Cell&)> text = {};
};

const char* stage_of(const Cell& cell) {
  return (cell.comparison.is_baseline(cell.row) ? cell.row.runs.size() > (is_soak(cell.comparison) ? 0 : 1)
                                                : cell.row.is_confirmed())
             ? "confirmed"
             : "screened";
}

std::string verdict_cell(const Cell& cell) {
  if (cell.row.has_no_effect) return "no effect";
  if (cell.verdict() == Verdict::kInconclusive) {
    if (cell.row.runs.empty()) return "untried";
    if (!cell.metric.is_fair) return "";
    if (!cell.row.is_confirmed()) return "only screened";
  }
  return verdict_text(cell.verdict(), cell.metric.name == kTime.name || is_server_cpu(cell.metric),
                      cell.style);
}

std::string ratio_text(const Cell& cell, bool as_interval) {
  const auto ratio = cell.ratio();
  if (cell.verdict() == Verdict::kBaseline || !cell.has_runs() || cell.row.log_ratios(cell.metric).empty())
    return "";
  if (!ratio) return as_interval ? "" : format_ratio(cell.comparison.apparent_gain(cell.row, cell.metric));
  return as_interval ? interval_text(*ratio) : gain_text(*ratio);
}

// A single round has no interval.
Json rested_json(const Cell& cell) {
  if (cell.row.rested_runs.empty() || cell.row.is_disqualified()) return {};
  const Ratio alone{std::exp(rested_gain(cell.row, cell.comparison)), NAN, NAN, NAN};
  return ratio_json(rested_speedup(cell.row, cell.comparison).value_or(alone));
}

std::string typical_text(const Cell& cell, const RunMetric& metric) {
  const bool is_known = cell.has_runs() && (metric.unit == RunMetric::kCount || cell.row.typical(metric) > 0);
  return is_known ? formatter_of(metric)(cell.row.typical(metric)) : "";
}

// The machine changes speed, so a median of some rounds cannot stand beside the baseline's median of all.
std::string figure_text(const Cell& cell) {
  const Row& baseline = cell.comparison.baseline();
  if (!cell.has_runs() || cell.metric.unit == RunMetric::kBytes ||
      cell.row.counted_rounds() == baseline.runs.size() || cell.row.log_ratios(cell.metric).empty())
    return typical_text(cell, cell.metric);
  const double gain = cell.comparison.apparent_gain(cell.row, cell.metric);
  return formatter_of(cell.metric)(baseline.typical(cell.metric) *
                                   (cell.metric.higher_is_better ? gain : 1 / gain));
}

Column typical(const char* field, const RunMetric& metric, unsigned shown, const char* title = "") {
  return {field, [&](const Cell& cell) { return cell.row.typical(metric); },  shown, title,
          'r',   [&](const Cell& cell) { return typical_text(cell, metric); }};
}

// Null for a row with too few runs.
Column statistic(const char* field, const RunMetric& metric,
                 const std::function<double(const std::vector<double>&)>& of, size_t fewest = 1) {
  return {field,
          [=](const Cell& cell) {
            return cell.row.runs.size() < fewest ? Json() : Json(of(cell.row.values(metric)));
          },
          kCsv};
}

Column each_run(const char* field, const std::function<Json(const RunResult&)>& of) {
  return {field, [=](const Cell& cell) {
            Json values = Json::array();
            for (const RunResult& run : cell.row.runs) values.push_back(of(run));
            return values;
          }};
}

// "1.05x ±2%"
std::string brief_gain_text(const Cell& cell) {
  const auto ratio = cell.ratio();
  const bool is_rough = !ratio || ratio->half_width() > 0.5;
  // The slowest requests of one or two loads are mostly chance.
  if (is_rough && cell.metric.name == kLatencyName) return "";
  std::string gain = ratio_text(cell, false);
  if (gain.empty() || !ratio || is_rough) return gain;
  std::string text = cat(gain, " ±", format_percent(ratio->half_width()));
  if (cell.verdict() == Verdict::kFaster) return cell.style.good(text);
  return cell.verdict() == Verdict::kSlower ? cell.style.bad(text) : text;
}

std::string growth_cell(const Cell& cell) {
  if (!cell.has_runs()) return "";
  const std::string text = growth_text(memory_growth(cell.row.runs));
  return is_still_growing(cell.row.runs) ? cell.style.bad(text) : text;
}

std::string title_of(const RunMetric& metric) {
  return printable(metric.title.empty() ? metric.name : metric.title);
}

// It has their confidence if all have the same.
std::string title_of_intervals(const Comparison& comparison) {
  std::set<std::string> titles;
  for (const Row& row : comparison.rows) {
    const auto ratio = comparison.ratio(row, comparison.goal_metric());
    if (ratio && !comparison.is_baseline(row))
      titles.insert(std::isnan(ratio->confidence) ? "interval"
                                                  : format_confidence(ratio->confidence) + " interval");
  }
  return titles.size() == 1 ? *titles.begin() : "interval";
}

std::string curve_text(const Cell& cell) {
  double top = 0;
  for (const Row& row : cell.comparison.rows) top = std::max(top, row.typical(kPeakMemory));
  return cell.style.sparkline(history_of(cell.row)->curve.bytes, top, 24);
}

std::optional<double> huge_page_share(const Row& row) {
  return row.proof ? row.proof->use.huge_page_share : std::nullopt;
}
Json served_by(const Row& row) { return row.proof ? Json(row.proof->served_by) : Json::object(); }

// The first twelve are hyperfine's.
const std::vector<Column>& columns() {
  static const std::vector<Column> all{
      {"command", [](const Cell& cell) { return paste_line(cell.row.variant); }, kCsv},
      statistic("mean", kTime, mean),
      statistic("stddev", kTime, standard_deviation, 2),
      statistic("median", kTime, median),
      statistic("user", kUserTime, mean),
      statistic("system", kSystemTime, mean),
      statistic("min", kTime,
                [](const auto& times) { return *std::min_element(times.begin(), times.end()); }),
      statistic("max", kTime,
                [](const auto& times) { return *std::max_element(times.begin(), times.end()); }),
      each_run("times", kTime.of),
      each_run("memory_usage_byte", [](const RunResult& run) { return std::llround(kPeakMemory.of(run)); }),
      each_run("exit_codes", [](const RunResult& run) { return exit_code_of(run.wait_status); }),
      {"parameters/backend", [](const Cell& cell) { return cell.row.variant.spec.text(); }},
      {"name", [](const Cell& cell) { return cell.row.variant.name; }, kCsv},
      {nullptr, {}, kRatioTable, "", 'r', [](const Cell& cell) { return figure_text(cell); }},
      {"speedup", [](const Cell& cell) { return ratio_json(cell.ratio()); }, kRatioTable, "gain", 'r',
       [](const Cell& cell) { return ratio_text(cell, false); }},
      {"speedup/estimate", {}, kCsv},
      {"speedup/low",
       {},
       kCsv | kRatioTable,
       "interval",
       'l',
       [](const Cell& cell) { return ratio_text(cell, true); }},
      {"speedup/high", {}, kCsv},
      {"verdict", [](const Cell& cell) { return name_of(cell.verdict()); }, kCsv | kRatioTable, "verdict",
       'l', verdict_cell},
      {"rested_speedup", [](const Cell& cell) { return rested_json(cell); }, kRested, "rested", 'r',
       [](const Cell& cell) {
         return cell.has_runs() && !cell.row.rested_runs.empty()
                    ? format_ratio(std::exp(rested_gain(cell.row, cell.comparison)))
                    : "";
       }},
      {"stage", [](const Cell& cell) { return stage_of(cell); }},
      {"rounds", [](const Cell& cell) { return cell.row.counted_rounds(); },
       kWideResources | kServerResources, "rounds", 'r',
       [](const Cell& cell) { return cell.has_runs() ? cat(cell.row.counted_rounds()) : ""; }},
      {"note", [](const Cell& cell) { return note_on(cell.row); }},
      {"stderr_tail", [](const Cell& cell) { return cell.row.log; }},
      typical("memory/peak_bytes", kPeakMemory, kCsv | kResources | kHistoryTable, "peak mem"),
      typical("memory/mean_bytes", kMeanMemory, kCsv | kHistoryTable, "mean"),
      typical("memory/held_bytes", kHeldMemory, kCsv | kServerResources, "held mem"),
      {"speedup/confidence", {}, kCsv},
      {nullptr, {}, kSoakResources, "growth an hour", 'r', growth_cell},
      each_run("page_faults", kFaults.of),
      typical(nullptr, kFaults, kWideResources, "faults"),
      {"huge_page_share", [](const Cell& cell) { return or_null(huge_page_share(cell.row)); }, kWideResources,
       "huge", 'r',
       [](const Cell& cell) {
         return huge_page_share(cell.row) && cell.has_runs() ? format_percent(*huge_page_share(cell.row))
                                                             : "";
       }},
      {"served_by", [](const Cell& cell) { return served_by(cell.row); }},
      {nullptr,
       {},
       kHistoryTable,
       "at the end",
       'l',
       [](const Cell& cell) {
         return is_still_growing(cell.row.runs) ? cell.style.bad("still growing") : "steady";
       }},
      {nullptr, {}, kHistoryTable, "memory over time", 'l', curve_text},
  };
  return all;
}

Json result_of(const Comparison& comparison, const Row& row) {
  Json json;
  for (const Column& column : columns()) {
    if (column.field != nullptr && column.value)
      json[Json::json_pointer(cat("/", column.field))] =
          column.value({comparison, row, comparison.traits.metrics[0]});
  }
  if (const MemoryHistory* history = history_of(row)) {
    const LoadReport& load = row.runs.back().load;
    json["load"] = {{"tool", load.tool.empty() ? Json() : Json(load.tool)},
                    {"requests", load.requests},
                    {"errors", load.errors}};
    json["memory"]["growing"] = is_still_growing(row.runs);
    if (history->is_soak) {
      const auto [growth, margin] = memory_growth(row.runs);
      json["memory"]["level_bytes"] = row.typical(kMemoryLevel);
      json["memory"]["growth_bytes_per_hour"] = {{"estimate", growth},
                                                 {"low", growth - margin},
                                                 {"high", growth + margin},
                                                 {"confidence", 1 - parameters::kRiskOfAMean}};
    }
    json["memory"]["curve"] = points_of(history->curve);
  }
  for (const RunMetric& metric : comparison.traits.metrics) {
    json["metrics"][metric.name] = {{"better", metric.higher_is_better ? "higher" : "lower"},
                                    {"values", row.values(metric)},
                                    {"gain", ratio_json(comparison.ratio(row, metric))},
                                    {"verdict", name_of(reported_verdict(comparison, row, metric))}};
  }
  return json;
}

// With several inputs, each row has a result for each, as in hyperfine.
Json results_of(const Comparison& comparison, const std::vector<Input>& inputs) {
  Json results = Json::array();
  if (inputs.empty()) {
    for (const Row& row : comparison.rows) results.push_back(result_of(comparison, row));
  }
  for (size_t input = 0; input < inputs.size(); ++input) {
    Comparison part = comparison.on_input(input);
    for (Row& row : part.rows) row.variant = expand_input(row.variant, inputs[input]);
    for (Json& result : results_of(part, {})) {
      for (const auto& [name, value] : inputs[input]) result["parameters"][name] = value;
      results.push_back(std::move(result));
    }
  }
  return results;
}

// A spec stays whole, to be pasted. Another command is shortened, and its sentence has all of it.
std::string label_of(const Comparison& comparison, const Row& row, size_t width) {
  std::string name = printable(row.variant.name);
  if (!row.variant.is_other_command) return name;
  // Where two would look alike, start at the word in which they differ.
  size_t shared = 0;
  for (const Row& other : comparison.rows) {
    const std::string other_name = printable(other.variant.name);
    if (other_name == name || shorten(other_name, width) != shorten(name, width)) continue;
    const auto difference = std::mismatch(name.begin(), name.end(), other_name.begin(), other_name.end());
    shared = std::max<size_t>(shared, difference.first - name.begin());
  }
  const size_t word = shared > 0 ? name.find_last_of(" /", shared - 1) : std::string::npos;
  return shorten(word == std::string::npos ? name : cat("...", name.substr(word)), width);
}

std::vector<Column> columns_of(unsigned shown) {
  std::vector<Column> chosen;
  for (const Column& column : columns()) {
    if ((column.shown & shown) != 0) chosen.push_back(column);
  }
  return chosen;
}

// A row for each input, of the variant that the answer is about.
Table table_of_inputs(const Comparison& comparison, const Row* winner, const Style& style,
                      size_t name_width) {
  const auto order = [&](const Row& row) {
    return std::tuple(&row == winner, row.is_choice(), !row.is_disqualified() && !row.runs.empty(),
                      comparison.apparent_gain(row, comparison.goal_metric()));
  };
  const auto shown =
      std::max_element(comparison.rows.begin() + 1, comparison.rows.end(),
                       [&](const Row& left, const Row& right) { return order(left) < order(right); });
  if (shown == comparison.rows.end() || shown->is_disqualified() || shown->runs.empty())
    return {{"input"}, "l"};
  Table table({"input", "stock", label_of(comparison, *shown, name_width), "gain", "interval", "verdict"},
              "lrrrll");
  for (size_t input = 0; input < comparison.inputs.size(); ++input) {
    const Comparison part = comparison.on_input(input);
    const Cell cell{part, part.rows[shown - comparison.rows.begin()], part.goal_metric(), style};
    table.add({shorten(printable(name_of_input(comparison.inputs[input])), name_width),
               figure_text({part, part.baseline(), cell.metric}), figure_text(cell), ratio_text(cell, false),
               ratio_text(cell, true), verdict_cell(cell)});
  }
  return table;
}

// The figure of another metric than the table's, and if wanted its gain.
void add_columns_of(const RunMetric& metric, bool with_gain, std::vector<Column>& chosen) {
  const auto about = [&metric](auto text) {
    return [&metric, text](const Cell& cell) {
      return text({cell.comparison, cell.row, metric, cell.style});
    };
  };
  chosen.push_back({nullptr, {}, 0, title_of(metric), 'r', about(figure_text)});
  if (with_gain) chosen.push_back({nullptr, {}, 0, "gain", 'l', about(brief_gain_text)});
}

}  // namespace

Formatter formatter_of(const RunMetric& metric) {
  const Formatter printed = [](double value) {
    return value >= 1000 ? format_count(value) : format_fixed(value, value >= 10 ? 1 : 3);
  };
  return std::array<Formatter, 4>{format_duration, format_bytes, format_count, printed}[metric.unit];
}

const MemoryHistory* history_of(const Row& row) {
  return row.runs.empty() || row.is_disqualified() ? nullptr : row.runs.back().history.get();
}

std::vector<Table> comparison_tables(const Comparison& comparison, const Row* winner, const Style& style,
                                     size_t name_width, bool with_sparklines) {
  std::vector<Table> tables;
  if (comparison.rounds == 0) return tables;
  const RunMetric& decider = comparison.goal_metric();
  const auto add_table = [&](const std::vector<Column>& chosen) {
    Strings header{"variant"};
    std::string alignment = "l";
    for (const Column& column : chosen) {
      header.push_back(column.title.empty()         ? title_of(decider)
                       : column.title == "interval" ? title_of_intervals(comparison)
                                                    : column.title);
      alignment += column.alignment;
    }
    Table table(header, alignment);
    for (const Row& row : comparison.rows) {
      const Cell cell{comparison, row, decider, style};
      // Only the first table lists the rows that have no figures.
      if (!tables.empty() && !cell.has_runs()) continue;
      Strings cells{label_of(comparison, row, name_width)};
      for (const Column& column : chosen) cells.push_back(column.text(cell));
      table.add(cells, &row == winner);
    }
    tables.push_back(table);
  };

  const bool is_wide = style.width >= 100;
  const bool has_rested = std::any_of(comparison.rows.begin(), comparison.rows.end(),
                                      [](const Row& row) { return !row.rested_runs.empty(); });
  std::vector<Column> chosen = columns_of(kRatioTable | (has_rested ? kRested : kRatioTable) |
                                          (is_soak(comparison)        ? kSoakResources
                                           : comparison.traits.server ? kServerResources
                                           : is_wide                  ? kResources | kWideResources
                                                                      : kResources));
  std::vector<Column> history = columns_of(kHistoryTable);
  if (!with_sparklines) history.pop_back();
  if (is_soak(comparison) && !is_wide) {
    // The growth takes the place of the peak and the mean.
    history.erase(history.begin());
    history[0] = chosen.back();
    chosen.pop_back();
  }
  std::erase_if(chosen, [&](const Column& column) {
    return column.title == "held mem" && decider.name == kHeldMemory.name;
  });
  std::vector<const RunMetric*> others;
  for (const RunMetric& metric : comparison.traits.metrics) {
    if (metric.name == decider.name || !metric.is_fair || comparison.baseline().typical(metric) == 0)
      continue;
    // The first table has it, or the level of a soak says more.
    if (metric.name == kHeldMemory.name && !(is_soak(comparison) && comparison.traits.server->idle > 0))
      continue;
    // A throughput says all that the load's time does.
    if (metric.name == kTime.name && find_metric(comparison.traits.metrics, kThroughput.name) != nullptr &&
        comparison.traits.server)
      continue;
    others.push_back(&metric);
    if (style.width >= 110 && comparison.traits.server && !is_soak(comparison) &&
        contains(Strings{kThroughput.name, kLatencyName}, metric.name))
      add_columns_of(metric, false, chosen);
  }
  add_table(chosen);

  if (!comparison.inputs.empty()) {
    if (Table inputs = table_of_inputs(comparison, winner, style, name_width); !inputs.empty())
      tables.push_back(inputs);
  }
  const size_t per_table = is_wide ? 3 : 2;
  for (size_t first = 0; first < others.size(); first += per_table) {
    chosen.clear();
    for (size_t index = first; index < std::min(first + per_table, others.size()); ++index)
      add_columns_of(*others[index], true, chosen);
    add_table(chosen);
  }
  if (comparison.traits.server) add_table(history);
  return tables;
}

Json comparison_json(const Comparison& comparison) {
  const Recommendation found = recommend(comparison);
  const RunSummary* summary = comparison.baseline().summary();
  utsname system{};
  uname(&system);
  Json json{{"format_version", 1},
            {"schedule", name_of(comparison.schedule)},
            {"schedule_reason", describe_schedule(comparison)},
            {"side_by_side", is_side_by_side(comparison)},
            {"groups", comparison.groups},
            {"rounds", comparison.rounds},
            {"precision", comparison.goal.precision},
            {"interrupted", comparison.interrupted},
            {"recommended", found.variant.name},
            {"advice", advice_of(answer_of(comparison, found))},
            {"notes", notes_on(comparison)},
            {"host",
             {{"name", system.nodename},
              {"kernel", system.release},
              {"cpus", std::thread::hardware_concurrency()},
              {"huge_page_mode", comparison.huge_pages.mode},
              {"libraries", Json::object()}}},
            {"totals", summary != nullptr ? totals_to_json(total_counts(summary->processes)) : Json()}};
  for (const Row& row : comparison.rows) json["host"]["libraries"].update(served_by(row));
  json["results"] = results_of(comparison, comparison.inputs);
  if (!comparison.inputs.empty()) json["overall"] = results_of(comparison, {});
  if (!comparison.is_search) return json;
  json["rejected"] = Json::array();
  for (const auto& [trial, reason, note] : rejected_by_search(comparison, found))
    json["rejected"].push_back({{"name", trial.name},
                                {"reason", reason},
                                {"rounds", trial.rounds},
                                {"gain", trial.gain},
                                {"peak_bytes", trial.peak_bytes}});
  return json;
}

std::string comparison_csv(const Comparison& comparison) {
  Values fields;
  for (const Column& column : columns_of(kCsv))
    fields.emplace_back(replace_all(column.field, "/", "_"), column.field);
  for (const auto& [name, value] : comparison.inputs.empty() ? Input() : comparison.inputs[0])
    fields.emplace_back(cat("parameter_", name), cat("parameters/", name));
  return results_csv(results_of(comparison, comparison.inputs), fields);
}

}  // namespace allocswap
