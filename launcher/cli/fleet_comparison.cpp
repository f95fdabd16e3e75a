#include "launcher/cli/fleet_comparison.h"

#include "launcher/fleet/history.h"
#include "launcher/fleet/promql.h"
#include "launcher/report/comparison.h"
#include "launcher/report/fleet.h"
#include "support/error.h"
#include "support/moment.h"

namespace allocswap {
namespace {

int fail_on_verdicts(const std::vector<Verdict>& failing, const FleetReport& report) {
  int code = 0;
  for (size_t index = 0; index < report.found.arms.size(); ++index) {
    const fleet::Arm& arm = report.found.arms[index];
    for (const Verdict verdict : failing) {
      if (verdict != arm.cpu.verdict && verdict != arm.figure_for(report.goal).verdict) continue;
      warn(cat("--fail-on: ", report.fleet.arms[index], " has the verdict '", name_of(verdict), "'"));
      code = 1;
    }
  }
  return code;
}

}  // namespace

std::vector<Option> fleet_options(fleet::Source& source) {
  using Text = const std::string&;
  return {
      text_option("prometheus", 0, "URL",
                  "run nothing, and judge the trial on live traffic that this server has scraped",
                  source.url),
      {"work", 0, "COUNTER", "its counter of work done, such as 'requests_total{job=\"app\"}'",
       [&](Text text) { source.work = fleet::parse_selector(text, "--work"); }},
      {"select", 0, "MATCHERS", "the instances of the trial, such as 'job=\"trial\"'",
       [&](Text text) { source.matchers = fleet::parse_matchers(text, "--select"); }},
      {"match", 0, "LABEL",
       "the label that joins the work to an instance (default: the host part of 'instance')",
       [&](Text text) { source.match_label = fleet::parse_label(text, "--match"); }},
      {"host-label", 0, "LABEL", "the label of the machine, where instances move",
       [&](Text text) { source.host_label = fleet::parse_label(text, "--host-label"); }},
      {"since", 0, "TIME", "a date and time, or a duration before now (default: the start of the trial)",
       [&](Text text) { source.since = parse_moment(text, "--since"); }},
      {"until", 0, "TIME", "likewise (default: now)",
       [&](Text text) { source.until = parse_moment(text, "--until"); }},
  };
}

void check_kind_of_options(const ComparisonRequest& request, const fleet::Source& source,
                           const std::vector<Option>& of_fleets) {
  const Strings of_both{"goal", "precision", "max-slowdown", "fail-on"};
  for (const auto& [name, value] : request.given_options) {
    const bool is_of_fleets = std::ranges::count(of_fleets, name, &Option::name) != 0;
    if (source.url.empty() && is_of_fleets)
      fail("--", name, " is for a trial on live traffic; add --prometheus URL");
    if (!source.url.empty() && !is_of_fleets && !contains(of_both, name) && !name.starts_with("export-"))
      fail("--", name, " is for a command that compare runs itself; leave it out with --prometheus");
  }
  if (!source.url.empty() && !request.command.empty())
    fail("--prometheus reads a history and runs nothing; leave out '", request.command[0],
         "', or put a selector in single quotes");
  if (source.work.empty() && !source.match_label.empty())
    fail("--match joins the series of --work to ours; add --work");
}

int compare_fleet(const ComparisonRequest& request, const fleet::Source& source) {
  Exports exports;
  exports.open(request.exports, {});
  ProgressBar progress;
  const fleet::Fleet fleet =
      fleet::read_history(source, [&](double share) { progress.show(share, "reading the history"); });
  const fleet::Judgement found = fleet::judge(fleet, request.goal);
  progress.clear();
  FleetReport report{fleet, found, request.goal, {"allocswap", "compare"}};
  for (const auto& [name, value] : request.given_options) {
    if (name != "since" && name != "until" && !name.starts_with("export-"))
      report.next_look.insert(report.next_look.end(), {cat("--", name), value.value_or("")});
  }
  const Style style = Style::of(exports.report_descriptor);
  exports.write(report.sheet(style).to_text(style).substr(1), [&](Export::Format format) {
    return format == Export::kJson   ? to_text(report.json())
           : format == Export::kCsv  ? report.csv()
           : format == Export::kHtml ? report.html()
                                     : report.sheet().to_markdown();
  });
  return fail_on_verdicts(request.failing_verdicts, report);
}

}  // namespace allocswap
