#include "launcher/cli/commands.h"
#include "launcher/cli/recorded_run.h"
#include "launcher/system/signal_relay.h"
#include "profiler/export/summary_text.h"
#include "profiler/format/summary_json.h"
#include "support/error.h"
#include "support/run_file.h"

namespace allocswap {

int stats_command(const Strings& arguments) {
  const RunRequest request = parse_run_request(arguments);
  const Target target = inspect_target(request.swap.command);
  std::optional<RunFile> json_file;
  if (!request.json_path.empty()) json_file.emplace(OutputFile(request.json_path, target.files()));
  const RecordedRun recorded =
      record_run(request.swap, target, {.listen = ListenAddress::parse(request.swap.listen)});
  return report_and_end(recorded, [&] {
    const auto print_report = [&] {
      heed_signals();
      if (request.stats) print_to_stderr(stats_report(recorded.summary, Style::of(STDERR_FILENO)));
    };
    // The file comes first, since stderr may be a pipe that nobody reads.
    try {
      if (json_file && json_file->wanted().is_stream()) heed_signals();
      if (json_file) json_file->write(to_text(summary_to_json(recorded.summary)));
    } catch (const Error&) {
      print_report();
      throw;
    }
    print_report();
    if (json_file && json_file->path() != request.json_path)
      warn(cat("another run has used '", request.json_path, "' meanwhile, so this one is in '",
               json_file->path(), "'"));
  });
}

}  // namespace allocswap
