#include "profiler/export/report.h"

#include <algorithm>

#include "launcher/cli/commands.h"
#include "launcher/cli/options.h"
#include "launcher/cli/recorded_run.h"
#include "launcher/run/run_summary.h"
#include "profiler/analysis/profile_file.h"
#include "support/error.h"
#include "support/output_file.h"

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
const auto& named(const Items& items, const std::string& name, std::string_view option) {
  Strings names;
  for (const auto& item : items) names.emplace_back(item.name);
  return items[std::find(names.begin(), names.end(), choose_one(name, names, option)) - names.begin()];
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

}  // namespace

int report_command(const Strings& arguments) {
  const Format* format = nullptr;
  const SiteMetric* metric = nullptr;
  std::string base_path;
  std::string output_path = "-";
  Strings debug_folders;
  const Strings files = parse_options(
      {"allocswap report",
       "FILE [OPTION]...",
       "Show or convert a profile that 'allocswap profile' saved.",
       Usage::kOthers,
       {
           {"format", 0, "FORMAT",
            "text, json, html, pprof or folded (default: by the ending of -o, else text)",
            [&](const std::string& value) { format = &named(kFormats, value, "--format"); }},
           {"metric", 0, "METRIC", "allocations, bytes, peak, leaked or temporary",
            [&](const std::string& value) { metric = &named(kSiteMetrics, value, "--metric"); }},
           text_option("diff", 0, "BASE", "show what grew since the profile BASE", base_path),
           debug_folder_option(debug_folders),
           text_option("output", 'o', "FILE", "where to write (default: stdout)", output_path),
       }},
      arguments);
  if (files.size() != 1)
    fail("report takes one profile, not ", files.size(), "; write: allocswap report FILE [--diff BASE]");
  if (format == nullptr) format = &format_for(output_path);
  const OutputFile output(output_path, {files[0], base_path});
  if (format->write == pprof_report && output.is_stdout() && isatty(STDOUT_FILENO) != 0) {
    fail("the pprof format is binary; name a file with -o");
  }
  Symbolizer symbolizer(debug_folders);
  const auto load_and_name = [&](const std::string& path) {
    Profile loaded = load_profile(path);
    symbolizer.add_names(loaded, !debug_folders.empty() || !inherited_variable("DEBUGINFOD_URLS").empty());
    return loaded;
  };
  Profile profile = load_and_name(files[0]);
  profile.summary.traits = traits_of(profile.summary.spec);
  std::optional<Profile> base;
  if (!base_path.empty()) profile = subtract(std::move(profile), base.emplace(load_and_name(base_path)));
  output.write(format->write(
      {profile, base ? &*base : nullptr, metric, output.is_stdout() ? Style::of(STDOUT_FILENO) : Style()}));
  return 0;
}

}  // namespace allocswap
