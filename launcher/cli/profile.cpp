#include "launcher/cli/commands.h"
#include "launcher/cli/recorded_run.h"
#include "profiler/analysis/profile_file.h"
#include "profiler/analysis/symbolizer.h"
#include "profiler/export/report.h"
#include "support/output_file.h"

namespace allocswap {

int profile_command(const Strings& arguments) {
  bool exact = false;
  std::string path;
  Strings debug_folders;
  const SwapRequest request = parse_swap_request(
      {"allocswap profile",
       "[OPTION]... [--] COMMAND...",
       "Run COMMAND, print where it allocates on stderr, and save a profile for 'allocswap report'.",
       Usage::kCommand,
       {
           switch_option("exact", 0, "record every call, not a sample (slower)", exact),
           text_option("output", 'o', "FILE", "where to save (default: allocswap.NAME.PID.profile)", path),
           debug_folder_option(debug_folders),
       }},
      arguments);
  const Target target = inspect_target(request.command);
  const auto default_path = [&](pid_t pid) {
    return cat("allocswap.", base_name(target.path).substr(0, 100), ".", pid, ".profile");
  };
  // Checked now, so that a long run does not end with nowhere to save.
  OutputFile output(path.empty() ? default_path(0) : path, target.files(), OutputFile::kPrivate);

  const RecordedRun recorded =
      record_run(request, target, exact ? recording::Mode::kExact : recording::Mode::kSample);
  return report_and_end(recorded.run.wait_status, [&] {
    const Profile profile = Symbolizer(debug_folders).make_profile(recorded.snapshot, recorded.summary);
    const Style style = Style::of(STDERR_FILENO);
    print_to_stderr(cat("\n", text_report({.profile = profile, .style = style})));
    if (path.empty()) output = OutputFile(default_path(recorded.run.pid), {}, OutputFile::kPrivate);
    output.write(encode_profile(profile));
    if (!output.is_stdout()) print_to_stderr(saved_line(output.path()));
  });
}

}  // namespace allocswap
