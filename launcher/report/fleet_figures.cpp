// The figures of a trial's report: its tables, charts and JSON.
#include "launcher/report/comparison.h"
#include "launcher/report/fleet.h"
#include "support/escape.h"
#include "support/html.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

using fleet::Arm;
using fleet::Figure;

std::string gains_chart(const FleetReport& report, Figure Arm::*figure, std::string_view what) {
  std::vector<Span> spans;
  for (size_t index = 0; index < report.found.arms.size(); ++index) {
    if (const auto& gain = (report.found.arms[index].*figure).gain)
      spans.push_back({report.fleet.arms[index], gain->low, gain->high, gain->estimate, gain_text(*gain),
                       index == report.found.choice && index != 0});
  }
  return spans.size() < 2
             ? ""
             : html_section(cat("Gain in ", what),
                            span_chart(spans, 1, [](double value) { return format_ratio(value); }),
                            "Bars are the intervals of the table. Further right is better.");
}

Json metric_json(const Figure& figure) {
  return {{"better", "lower"},
          {"level", figure.level},
          {"gain", ratio_json(figure.gain)},
          {"verdict", name_of(figure.verdict)}};
}

}  // namespace

std::vector<Table> FleetReport::tables(const Style& style) const {
  const auto table_of = [&](bool is_cpu) {
    const auto figure = is_cpu ? &Arm::cpu : &Arm::memory;
    std::string interval = "interval";
    for (size_t index = 1; index < found.arms.size(); ++index) {
      if (const auto& gain = (found.arms[index].*figure).gain)
        interval = format_confidence(gain->confidence) + " interval";
    }
    Strings header{"variant",
                   !is_cpu          ? "memory"
                   : fleet.has_work ? "CPU/unit"
                                    : "CPU/s",
                   "gain", interval, "verdict"};
    const Strings more = is_cpu ? Strings{"starts", "restarts a day"} : Strings{"growth an hour"};
    header.insert(header.end(), more.begin(), more.end());
    Table table(header, is_cpu ? "lrrllrr" : "lrrllr");
    for (size_t index = 0; index < found.arms.size(); ++index) {
      const Arm& arm = found.arms[index];
      const Figure& own = arm.*figure;
      const std::optional<Ratio> gain = index > 0 ? own.gain : std::nullopt;
      Strings cells{printable(fleet.arms[index]),
                    std::isnan(own.level) ? "" : (is_cpu ? format_duration : format_bytes)(own.level),
                    gain ? gain_text(*gain) : "",
                    gain ? interval_text(*gain) : "",
                    verdict_text(own.verdict, is_cpu, style),
                    is_cpu       ? format_exact_count(arm.starts)
                    : arm.growth ? growth_text(*arm.growth)
                                 : ""};
      if (is_cpu)
        cells.push_back(
            arm.starts > 0 ? format_fixed(arm.restarts_a_day(), arm.restarts_a_day() < 100 ? 2 : 0) : "");
      table.add(cells, index == found.choice && (index != 0 || found.open == 0));
    }
    return table;
  };
  return {table_of(goal.aim == Knob::kSpeed), table_of(goal.aim != Knob::kSpeed)};
}

std::string FleetReport::html() const {
  std::vector<Series> curves;
  const bool is_long = std::any_of(found.arms.begin(), found.arms.end(), [](const Arm& arm) {
    return !arm.bytes_by_age.empty() && arm.bytes_by_age.back().first > 7200;
  });
  for (size_t index = 0; index < found.arms.size(); ++index) {
    Series curve{fleet.arms[index], found.arms[index].bytes_by_age, index == found.choice && index != 0};
    for (auto& point : curve.points) point.first /= is_long ? 3600 : 60;
    if (curve.points.size() > 1) curves.push_back(std::move(curve));
  }
  return sheet().to_html(
      cat("<div class=\"pair\">", gains_chart(*this, &Arm::cpu, name_of_cpu()),
          gains_chart(*this, &Arm::memory, "memory"),
          curves.empty() ? ""
                         : html_section("Memory by age",
                                        xy_chart(curves,
                                                 {is_long ? "age in hours" : "age in minutes",
                                                  [](double value) { return cat(value); }},
                                                 {"memory", format_bytes}, Marks::kLines),
                                        "Plain means of each arm's starts. Few starts reach the greatest "
                                        "ages, so their hosts show there."),
          "</div>"),
      "");
}

Json FleetReport::json() const {
  const std::vector<Remark> all_remarks = remarks();
  Json json{{"format_version", 1},
            {"schedule", "fleet"},
            {"schedule_reason", all_remarks[0].sentence},
            {"precision", goal.precision},
            {"recommended", fleet.arms[found.choice]},
            {"advice", advice_of(answer())},
            {"notes", Json::array()},
            {"trial",
             {{"settled", found.open == 0 && fleet.arms.size() > 1},
              {"since", format_date(fleet.since)},
              {"until", format_date(fleet.until)},
              {"window_seconds", fleet.window},
              {"hosts", fleet.hosts},
              {"crossed_hosts", found.crossed_hosts},
              {"left_out", Json::array()}}}};
  for (size_t index = 1; index < all_remarks.size(); ++index)
    json["notes"].push_back(all_remarks[index].sentence);
  for (const fleet::LeftOut& left_out : fleet.left_out)
    json["trial"]["left_out"].push_back({{"instance", left_out.instance}, {"reason", describe(left_out)}});
  for (size_t index = 0; index < found.arms.size(); ++index) {
    const Arm& arm = found.arms[index];
    const auto [growth, margin] = arm.growth.value_or(Mean{});
    json["results"].push_back(
        {{"name", fleet.arms[index]},
         {"parameters", {{"backend", fleet.arms[index]}}},
         {"speedup", ratio_json(arm.cpu.gain)},
         {"verdict", name_of(arm.cpu.verdict)},
         {"note", objection_to(index)},
         {"starts", arm.starts},
         {"intended_starts", arm.intended_starts > 0 ? Json(arm.intended_starts) : Json()},
         {"restarts_per_day", arm.restarts_a_day()},
         {"memory",
          {{"level_bytes", arm.memory.level},
           {"growth_bytes_per_hour",
            ratio_json(arm.growth ? std::optional(Ratio{growth, growth - margin, growth + margin,
                                                        1 - parameters::kRiskOfAMean})
                                  : std::nullopt)},
           {"curve", arm.bytes_by_age}}},
         {"metrics", {{name_of_cpu(), metric_json(arm.cpu)}, {kMemoryLevel.name, metric_json(arm.memory)}}}});
  }
  return json;
}

std::string FleetReport::csv() const {
  Values fields;
  for (const char* field :
       {"name", "speedup/estimate", "speedup/low", "speedup/high", "verdict", "speedup/confidence", "starts",
        "restarts_per_day", "memory/level_bytes", "memory/growth_bytes_per_hour/estimate"})
    fields.emplace_back(replace_all(field, "/", "_"), field);
  return results_csv(json()["results"], fields);
}

}  // namespace allocswap
