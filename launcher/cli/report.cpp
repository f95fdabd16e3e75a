#include "profiler/export/report.h"
#include "profiler/analysis/findings.h"
#include "profiler/analysis/narrowing.h"
#include "profiler/export/census_text.h"
#include "support/escape.h"

#include <algorithm>

#include <re2/re2.h>

#include "launcher/cli/commands.h"
#include "launcher/cli/options.h"
#include "launcher/cli/recorded_run.h"
#include "launcher/run/run_summary.h"
#include "profiler/analysis/selection.h"
#include "profiler/format/profile_file.h"
#include "support/error.h"
#include "support/output_file.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

struct Format {
  std::string_view name, endings;
  std::string (*write)(const ReportRequest&);
};

constexpr std::array kFormats{
    Format{"text", ".txt", text_report},        Format{"json", ".json", json_report},
    Format{"html", ".html .htm", html_report},  Format{"pprof", ".pprof .pb.gz", pprof_report},
    Format{"folded", ".folded", folded_report},
};

template <typename Items>
const auto& named(const Items& items, std::string_view name, std::string_view option) {
  Strings names;
  for (const auto& item : items) names.emplace_back(item.name);
  const std::string chosen = choose_one(std::string(name), names, option);
  return items[std::find(names.begin(), names.end(), chosen) - names.begin()];
}

const Format& format_for(const std::string& path) {
  for (const Format& format : kFormats) {
    for (const std::string& ending : split(format.endings, " ")) {
      if (lower_case(path).ends_with(ending)) return format;
    }
  }
  for (const char* picture : {".svg", ".png", ".pdf"}) {
    if (lower_case(path).ends_with(picture))
      warn(cat("'", path, "' gets plain text; for the flame graph, name an .html file"));
  }
  return kFormats[0];
}

// "peak=+10%", "leaked=1M" or "allocations=+5k".
GrowthLimit parse_limit(const std::string& text) {
  const size_t equals = text.find('=');
  std::string amount(trimmed(equals != std::string::npos ? text.substr(equals + 1) : ""));
  if (amount.starts_with('+')) amount.erase(0, 1);
  const auto refuse = [&] {
    fail("--fail-above: '", text,
         "' is no limit on growth; write one such as peak=+10%, leaked=+1M or allocations=+5k");
  };
  if (amount.empty() || amount[0] == '-') refuse();
  const SiteMetric& metric = named(kSiteMetrics, trimmed(text.substr(0, equals)), "--fail-above");
  const bool is_share = amount.ends_with('%');
  if (metric.is_bytes && !is_share)
    return {&metric, static_cast<double>(parse_bytes(amount, "--fail-above")), false};
  const size_t thousands = std::string_view("kmg").find(lower_case(amount).back()) + 1;
  if (is_share || thousands > 0) amount.pop_back();
  const double number = to_number(trimmed(amount)).value_or(-1);
  if (!(number >= 0 && number < 1e18)) refuse();
  return {&metric, number * (is_share ? 0.01 : std::pow(1000, thousands)), is_share};
}

// Given again, an option matches what either pattern does.
Option pattern_option(const char* name, const char* help, Matcher& matcher) {
  return {name, 0, "REGEX", help, [name, &matcher](const std::string& value) {
            const auto pattern = std::make_shared<const RE2>(value, RE2::Quiet);
            if (!pattern->ok())
              fail("--", name, ": '", value, "' is no regular expression (", pattern->error(),
                   "); put a backslash before a sign that is meant as text");
            matcher = [pattern, earlier = matcher](const std::string& text) {
              return RE2::PartialMatch(text, *pattern) || (earlier && earlier(text));
            };
          }};
}

void add_kinds(const std::string& list, Strings& kinds) {
  Strings names(Cause::kNames.begin(), Cause::kNames.end());
  names.insert(names.end(), Finding::kNames.begin(), Finding::kNames.end());
  for (const std::string& kind : choose_failures(list, names, "a kind of finding", {{"leaks", "leak"}}))
    kinds.push_back(kind);
}

// A line for each finding of these kinds.
std::string findings_among(const Strings& kinds, const Profile& profile, std::optional<Diagnosis> diagnosis) {
  const ReportRequest request{.profile = profile, .diagnosed = std::move(diagnosis)};
  std::string lines;
  for (const auto& findings : {worded_verdict(request), worded_findings(request)}) {
    for (const WordedFinding& finding : findings) {
      if (contains(kinds, finding.kind))
        lines += cat("allocswap: --fail-on ", finding.kind, ": ", printable(finding.evidence), "\n");
    }
  }
  if (!lines.empty() || !contains(kinds, "leak")) return lines;
  if (profile.census().is_examined()) {
    if (!processes_not_examined(profile).empty() ||
        (profile.checks_leaks && profile.census().possibly_lost > 0))
      warn(cat("--fail-on leak passes, but with gaps: ", census_sentence(profile)));
    return lines;
  }
  const std::string reason = why_not_examined(profile.census());
  if (profile.checks_leaks)
    fail("--fail-on leak could never fail: the program was not examined, as ", reason);
  warn(
      cat("--fail-on leak has no census to go by, as ", reason, "; 'profile --leaks' takes one at the exit"));
  return lines;
}

void require_census(const Profile& profile, const std::string& path) {
  if (!profile.census().is_examined())
    fail("'", path, "' does not know what was lost, as ", why_not_examined(profile.census()),
         "; make it with 'allocswap profile --leaks'");
}

// Loads the profiles of one side of a report, as one.
class Loader {
 public:
  Strings debug_folders;
  Matcher focus, ignore, programs;
  std::vector<int> pids;
  double from = 0, to = INFINITY;

  std::pair<Profile, std::optional<Diagnosis>> load(const Strings& paths) {
    Profile sum = load_one(paths[0]);
    if (paths.size() == 1) return {std::move(sum), std::nullopt};
    Diagnosis diagnosis = ReportRequest{sum}.diagnosis();
    for (const std::string& path : std::span(paths).subspan(1)) {
      Profile more = load_one(path);
      merge(diagnosis, ReportRequest{more}.diagnosis());
      merge(sum, std::move(more));
    }
    return {std::move(sum), std::move(diagnosis)};
  }

 private:
  Profile load_one(const std::string& path) {
    if (!symbolizer_) symbolizer_.emplace(debug_folders);
    Profile profile = load_profile(path);
    symbolizer_->add_names(profile, profile.summary.is_partial || !debug_folders.empty() ||
                                        !inherited_variable("DEBUGINFOD_URLS").empty());
    profile.summary.traits = traits_of(profile.summary.spec);
    set_aside_runtime(profile);
    note_what_is_left(profile);
    if (programs || !pids.empty()) choose_processes(profile, path);
    if (from > 0 || std::isfinite(to)) keep_time(profile, from, to);
    filter_sites(profile, focus, ignore);
    return profile;
  }

  void choose_processes(Profile& profile, const std::string& path) const {
    constexpr size_t kMostListed = 10;
    Strings choices;
    for (const ProcessSummary& process : profile.summary.processes) {
      if (choices.size() < kMostListed)
        choices.push_back(cat(printable(base_name(process.program)), " (", process.pid, ")"));
    }
    if (profile.summary.processes.size() > kMostListed) choices.emplace_back("and more");
    keep_processes(profile, [&](const ProcessSummary& process) {
      return contains(pids, process.pid) || (programs && programs(std::string(base_name(process.program))));
    });
    if (profile.summary.processes.empty())
      fail("--process matches nothing in '", path, "', which has ", join(choices, ", "));
  }

  std::optional<Symbolizer> symbolizer_;
};

}  // namespace

int report_command(const Strings& arguments) {
  const Format* format = nullptr;
  const SiteMetric* metric = nullptr;
  size_t top = 0;
  Strings base_files, failing_kinds;
  std::vector<GrowthLimit> limits;
  std::string output_path = "-";
  Loader loader;
  const Strings files = parse_options(
      {"allocswap report",
       "FILE... [OPTION]...",
       "Show or convert a profile that 'allocswap profile' saved. Several are summed.",
       Usage::kOthers,
       {
           {"format", 0, "FORMAT",
            "text, json, html, pprof or folded (default: by the ending of -o, else text)",
            [&](const std::string& value) { format = &named(kFormats, value, "--format"); }},
           {"metric", 0, "METRIC", "allocations, bytes, peak, leaked, temporary or lost",
            [&](const std::string& value) { metric = &named(kSiteMetrics, value, "--metric"); }},
           {"top", 0, "N", "list at most N sites in each table",
            [&](const std::string& value) { top = parse_integer(value, "--top", 1, INT32_MAX); }},
           repeatable(pattern_option("focus", "keep only the stacks with a function or file that matches",
                                     loader.focus)),
           repeatable(pattern_option("ignore", "drop the stacks with a function or file that matches",
                                     loader.ignore)),
           repeatable(
               {"process", 0, "PID|REGEX", "keep only this process, or the programs whose name matches",
                [&](const std::string& value) {
                  if (value.empty() || value.find_first_not_of("0123456789") != std::string::npos)
                    return pattern_option("process", "", loader.programs).apply(value);
                  loader.pids.push_back(static_cast<int>(parse_integer(value, "--process", 1, INT32_MAX)));
                }}),
           {"from", 0, "TIME", "keep only what came after this much of the run",
            [&](const std::string& value) { loader.from = parse_duration(value, "--from"); }},
           {"to", 0, "TIME", "keep only what came before",
            [&](const std::string& value) { loader.to = parse_duration(value, "--to"); }},
           repeatable({"fail-on", 0, "KIND,...", "exit with 1 if there is such a finding, as in leak,growing",
                       [&](const std::string& value) { add_kinds(value, failing_kinds); }}),
           repeatable({"diff", 0, "BASE", "show what grew and what shrank since the profile BASE",
                       [&](const std::string& value) { base_files.push_back(value); }}),
           repeatable({"fail-above", 0, "LIMIT",
                       "with --diff: exit with 1 if it grew by more, as in peak=+10%",
                       [&](const std::string& value) { limits.push_back(parse_limit(value)); }}),
           debug_folder_option(loader.debug_folders),
           text_option("output", 'o', "FILE", "where to write (default: stdout)", output_path),
       }},
      arguments);
  std::erase(base_files, "");
  if (files.empty()) fail("report needs a profile; write: allocswap report FILE... [--diff BASE]");
  if (!limits.empty() && base_files.empty())
    fail("--fail-above needs a profile to compare with; add --diff BASE");
  if (loader.to <= loader.from) fail("--to must be later than --from; both count from the start of the run");
  if (format == nullptr) format = &format_for(output_path);
  Strings inputs = files;
  inputs.insert(inputs.end(), base_files.begin(), base_files.end());
  const bool has_command_line = format->write != pprof_report && format->write != folded_report;
  const OutputFile output(output_path, inputs, has_command_line ? OutputFile::kPrivate : OutputFile::kShared);
  if (format->write == pprof_report && output.is_stdout() && isatty(STDOUT_FILENO) != 0) {
    fail("the pprof format is binary; name a file with -o");
  }
  auto [profile, diagnosis] = loader.load(files);
  if (!failing_kinds.empty() && profile.lacks_sites && profile.sites.empty() && profile.mappings.empty())
    fail("--focus and --ignore leave no site, so --fail-on could never fail; check the patterns");
  const std::string found = failing_kinds.empty() ? "" : findings_among(failing_kinds, profile, diagnosis);
  std::optional<Profile> base;
  if (!base_files.empty())
    profile = with_base(std::move(profile), base.emplace(loader.load(base_files).first));
  const SiteMetric* const lost = &kSiteMetrics.back();
  if (metric == lost || std::any_of(limits.begin(), limits.end(),
                                    [&](const GrowthLimit& limit) { return limit.metric == lost; })) {
    require_census(profile, files[0]);
    if (base) require_census(*base, base_files[0]);
  }
  // A gate that has nothing to look at must not pass.
  if (!limits.empty() && profile.lacks_sites && profile.sites.empty())
    fail(
        "--focus and --ignore leave no site in either profile, so --fail-above could never fail; check the "
        "patterns");
  if (!limits.empty() && profile.summary.processes.empty())
    fail("'", files[0],
         "' recorded no process, so --fail-above could never fail; 'allocswap report' on it says why");
  const ReportRequest request{profile, base ? &*base : nullptr,
                              metric,  output.is_stdout() ? Style::of(STDOUT_FILENO) : Style(),
                              top,     std::move(diagnosis)};
  output.write(format->write(request));
  const std::string failure = found + gate_failure(request, limits);
  print_to_stderr(failure);
  return failure.empty() ? 0 : 1;
}

}  // namespace allocswap
