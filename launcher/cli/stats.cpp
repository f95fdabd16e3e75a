#include "launcher/cli/commands.h"
#include "launcher/cli/recorded_run.h"
#include "profiler/analysis/summary_json.h"
#include "profiler/export/summary_text.h"
#include "support/output_file.h"

namespace allocswap {

int stats_command(const Strings& arguments) {
  const RunRequest request = parse_run_request(arguments);
  const Target target = inspect_target(request.swap.command);
  std::optional<OutputFile> json_file;
  if (!request.json_path.empty()) json_file.emplace(request.json_path, target.files());
  const RecordedRun recorded = record_run(request.swap, target, recording::Mode::kCount);
  return report_and_end(recorded.run.wait_status, [&] {
    if (request.stats) print_to_stderr(stats_report(recorded.summary, Style::of(STDERR_FILENO)));
    if (json_file) json_file->write(to_text(summary_to_json(recorded.summary)));
  });
}

}  // namespace allocswap
