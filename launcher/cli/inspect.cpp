#include "launcher/cli/commands.h"
#include "launcher/cli/options.h"
#include "launcher/report/inspection.h"
#include "support/error.h"
#include "support/output_file.h"

namespace allocswap {

int inspect_command(const Strings& arguments) {
  std::string json_path;
  const Strings pids =
      parse_options({"allocswap inspect",
                     "PID [OPTION]...",
                     "Show which allocator serves a running process and its descendants, and where their "
                     "memory is. A heap of glibc is split into live, lost, free and returnable bytes, with "
                     "its largest holders. It only reads /proc: nothing is stopped or changed.",
                     Usage::kOthers,
                     {text_option("export-json", 0, "FILE", "save it as JSON too", json_path)}},
                    arguments);
  if (pids.empty()) fail("inspect needs a pid; 'pgrep -o NAME' finds a program's");
  const pid_t pid = parse_pid(join(pids, " "));
  std::optional<OutputFile> json_file;
  if (!json_path.empty()) json_file.emplace(json_path, Strings{cat("/proc/", pid, "/exe")});
  const Inspection inspection = inspect_tree(pid);
  if (json_file) json_file->write(inspection_json(inspection));
  if (!json_file || !json_file->is_stdout()) print(inspection_text(inspection, Style::of(STDOUT_FILENO)));
  return 0;
}

}  // namespace allocswap
