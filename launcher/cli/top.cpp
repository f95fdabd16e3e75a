#include <poll.h>
#include <termios.h>

#include <algorithm>
#include <csignal>

#include "launcher/cli/attached_run.h"
#include "launcher/cli/commands.h"
#include "launcher/run/run_summary.h"
#include "profiler/analysis/selection.h"
#include "profiler/analysis/symbolizer.h"
#include "profiler/export/report.h"
#include "profiler/export/summary_text.h"
#include "profiler/format/profile_file.h"
#include "support/error.h"
#include "support/escape.h"
#include "support/output_file.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

struct Watched {
  pid_t launcher;
  Recording recording;
};

std::optional<Watched> profile_held_by(pid_t pid) {
  if (base_name(read_link(cat("/proc/", pid, "/exe"))).find("allocswap-tools") != 0) return std::nullopt;
  // A watcher, such as this process, holds the recording too.
  const Strings words = read_command_line(pid);
  if (words.size() < 2 || words[1] == "top" || status_field(pid, "Name") == Strings{kHelperName})
    return std::nullopt;
  auto recording = Recording::of_launcher(pid);
  if (!recording || recording->read(Detail::kProcesses).mode == recording::Mode::kCount) return std::nullopt;
  return Watched{pid, std::move(*recording)};
}

std::vector<Watched> running_profiles() {
  std::vector<Watched> found;
  for (const pid_t pid : list_processes()) {
    if (auto watched = profile_held_by(pid)) found.push_back(std::move(*watched));
  }
  return found;
}

// `pid` may be the launcher, any process under it, or one that it has attached to.
std::optional<Watched> find_by_pid(pid_t pid) {
  for (auto status = read_process_status(pid); status; status = read_process_status(status->parent)) {
    if (auto watched = profile_held_by(status->pid)) return watched;
  }
  const std::string mappings = read_file(cat("/proc/", pid, "/maps")).value_or("");
  for (Watched& watched : running_profiles()) {
    if (contains(mappings, watched.recording.name())) return std::move(watched);
  }
  return std::nullopt;
}

Watched find_only_profile() {
  std::vector<Watched> found = running_profiles();
  Strings choices;
  for (const auto& [launcher, recording] : found)
    choices.push_back(cat(launcher, " (", shorten(recording.read(Detail::kProcesses).command, 30), ")"));
  if (found.empty())
    fail(
        "no program of yours runs under 'allocswap profile'; start one that way, or give a pid to attach to");
  if (found.size() > 1) fail("several profiles are running; give one pid: ", join(choices, ", "));
  return std::move(found[0]);
}

Profile profile_now(const Recording& recording, Symbolizer& symbolizer) {
  const Snapshot snapshot = recording.read(Detail::kSites);
  symbolizer.hold_files(snapshot);
  return symbolizer.make_profile(snapshot, summarise(snapshot));
}

Profile profile_to_show(const Recording& recording, Symbolizer& symbolizer) {
  Profile profile = profile_now(recording, symbolizer);
  set_aside_runtime(profile);
  return profile;
}

// The alternate screen, with keys read one at a time. Ctrl-C arrives as a key, so that it is undone.
class FullScreen {
 public:
  FullScreen() : has_keys_(tcgetattr(STDIN_FILENO, &saved_) == 0) {
    termios raw = saved_;
    raw.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO | ISIG);
    if (has_keys_) tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    for (const int number : {SIGINT, SIGTERM, SIGHUP}) std::signal(number, [](int) {});
    print("\033[?1049h\033[?25l");
  }
  FullScreen(const FullScreen&) = delete;
  FullScreen& operator=(const FullScreen&) = delete;
  ~FullScreen() {
    write_all(STDOUT_FILENO, "\033[?25h\033[?1049l");
    if (has_keys_) tcsetattr(STDIN_FILENO, TCSANOW, &saved_);
  }

  // 0 if none came within a second. A signal or a closed terminal reads as 'q'.
  [[nodiscard]] char next_key() const {
    pollfd keys{has_keys_ ? STDIN_FILENO : -1, POLLIN, 0};
    const int ready = poll(&keys, 1, 1000);
    char key = 0;
    return ready == 0 || (ready > 0 && read(STDIN_FILENO, &key, 1) == 1 && key != '\003') ? key : 'q';
  }

 private:
  termios saved_{};
  bool has_keys_;
};

// False if the user quit, and true if the program ended.
bool watch(const Recording& recording, Symbolizer& symbolizer, const std::function<bool()>& is_running) {
  const FullScreen screen;
  const SiteMetric* metric = kSiteMetrics.data();
  RunSummary earlier;
  for (char key = 0; key != 'q'; key = screen.next_key()) {
    if (!is_running()) return true;
    for (const SiteMetric& candidate : kSiteMetrics) {
      if (key == (candidate.name == "lost" ? 'o' : candidate.name[0])) metric = &candidate;
    }
    const Profile profile = profile_to_show(recording, symbolizer);
    const std::string text = top_screen({profile, nullptr, metric, Style::of(STDOUT_FILENO)}, earlier);
    print(cat("\033[H", replace_all(text, "\n", "\033[K\n"), "\033[J"));
    earlier = profile.summary;
  }
  return false;
}

Profile profile_of_short_visit(pid_t pid, const RecordingPlan& plan, Symbolizer& symbolizer) {
  constexpr double kSeconds = 3;
  RecordedRun recorded = record_attached(pid, plan, kSeconds);
  symbolizer.hold_files(recorded.snapshot);
  return symbolizer.make_profile(std::move(recorded.snapshot), std::move(recorded.summary));
}

void attach_and_watch(pid_t pid, const RecordingPlan& plan, Symbolizer& symbolizer) {
  AttachedRun run(pid, plan);
  watch(run.recording(), symbolizer, [&] { return run.look(); });
  for (const std::string& sentence : caveats(run.finish().summary))
    print(Style::of(STDOUT_FILENO).paragraph(printable(sentence)));
}

}  // namespace

int top_command(const Strings& arguments) {
  std::string snapshot_path;
  Strings debug_folders;
  const Strings pids = parse_options(
      {"allocswap top",
       "[PID] [OPTION]...",
       "Watch a program allocate. If it does not run under 'allocswap profile', attach to it meanwhile. PID "
       "may be left out if just one profile is running.",
       Usage::kOthers,
       {text_option("snapshot", 0, "FILE", "save a profile of the run so far, and exit", snapshot_path),
        debug_folder_option(debug_folders)}},
      arguments);
  if (pids.size() > 1) fail("top takes one pid, not ", pids.size());
  const pid_t pid = pids.empty() ? 0 : parse_pid(pids[0]);
  const std::optional<Watched> found = pid == 0 ? find_only_profile() : find_by_pid(pid);
  const bool is_live = snapshot_path.empty() && isatty(STDOUT_FILENO) != 0;
  Symbolizer symbolizer(debug_folders);
  const RecordingPlan plan{
      .mode = recording::Mode::kSample,
      .debug_folders = debug_folders,
      .on_look = [&](const Recording&, const Snapshot& snapshot) { symbolizer.hold_files(snapshot); }};
  if (is_live && !found) return attach_and_watch(pid, plan, symbolizer), 0;
  if (is_live) {
    const auto is_running = [&] {
      return read_process_status(found->launcher).value_or(ProcessStatus{.state = 'Z'}).state != 'Z';
    };
    if (watch(found->recording, symbolizer, is_running)) print(kEndOfWatching);
    return 0;
  }
  std::optional<OutputFile> file;
  if (!snapshot_path.empty()) file.emplace(snapshot_path);
  Profile profile =
      found ? profile_now(found->recording, symbolizer) : profile_of_short_visit(pid, plan, symbolizer);
  if (file) return file->write(encode_profile(profile)), 0;
  set_aside_runtime(profile);
  print(text_report({profile}));
  return 0;
}

}  // namespace allocswap
