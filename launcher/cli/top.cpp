#include <poll.h>
#include <termios.h>

#include <algorithm>
#include <csignal>

#include "launcher/cli/commands.h"
#include "launcher/cli/recorded_run.h"
#include "launcher/run/run_summary.h"
#include "profiler/analysis/profile_file.h"
#include "profiler/analysis/selection.h"
#include "profiler/analysis/symbolizer.h"
#include "profiler/export/report.h"
#include "support/error.h"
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
  const Strings words = split(read_file(cat("/proc/", pid, "/cmdline")).value_or(""), {"\0", 1});
  if (words.size() < 2 || words[1] == "top") return std::nullopt;
  auto recording = Recording::of_launcher(pid);
  if (!recording || recording->read(Detail::kProcesses).mode == recording::Mode::kCount) return std::nullopt;
  return Watched{pid, std::move(*recording)};
}

// `pid` may be the launcher or any process under it.
Watched find_by_pid(pid_t pid) {
  if (!read_process_status(pid))
    fail("there is no process ", pid, "; leave out the pid to find a running profile");
  for (auto status = read_process_status(pid); status; status = read_process_status(status->parent)) {
    if (auto watched = profile_held_by(status->pid)) return std::move(*watched);
  }
  fail("process ", pid,
       " does not run under 'allocswap profile', or belongs to another user; start it that way, or use sudo");
}

Watched find_only_profile() {
  std::vector<Watched> found;
  Strings choices;
  for (const std::string& name : list_directory("/proc")) {
    auto watched = profile_held_by(static_cast<pid_t>(to_number(name).value_or(0)));
    if (!watched) continue;
    choices.push_back(cat(name, " (", shorten(watched->recording.read(Detail::kProcesses).command, 30), ")"));
    found.push_back(std::move(*watched));
  }
  if (found.empty()) fail("no program of yours runs under 'allocswap profile'; start one that way first");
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
bool watch(const Watched& watched, Symbolizer& symbolizer) {
  const FullScreen screen;
  const SiteMetric* metric = kSiteMetrics.data();
  RunSummary earlier;
  for (char key = 0; key != 'q'; key = screen.next_key()) {
    const auto launcher = read_process_status(watched.launcher);
    if (!launcher || launcher->state == 'Z') return true;
    for (const SiteMetric& candidate : kSiteMetrics) {
      if (key == candidate.name[0]) metric = &candidate;
    }
    const Profile profile = profile_to_show(watched.recording, symbolizer);
    const std::string text = top_screen({profile, nullptr, metric, Style::of(STDOUT_FILENO)}, earlier);
    print(cat("\033[H", replace_all(text, "\n", "\033[K\n"), "\033[J"));
    earlier = profile.summary;
  }
  return false;
}

}  // namespace

int top_command(const Strings& arguments) {
  std::string snapshot_path;
  Strings debug_folders;
  const Strings pids = parse_options(
      {"allocswap top",
       "[PID] [OPTION]...",
       "Watch a program that runs under 'allocswap profile'. PID may be left out if there is only one.",
       Usage::kOthers,
       {text_option("snapshot", 0, "FILE", "save a profile of the run so far, and exit", snapshot_path),
        debug_folder_option(debug_folders)}},
      arguments);
  if (pids.size() > 1) fail("top takes one pid, not ", pids.size());
  const Watched watched = pids.empty()
                              ? find_only_profile()
                              : find_by_pid(static_cast<pid_t>(parse_integer(pids[0], "PID", 1, INT32_MAX)));
  Symbolizer symbolizer(debug_folders);
  if (!snapshot_path.empty()) {
    OutputFile(snapshot_path, {}, OutputFile::kPrivate)
        .write(encode_profile(profile_now(watched.recording, symbolizer)));
  } else if (isatty(STDOUT_FILENO) != 0) {
    if (watch(watched, symbolizer)) print(kEndOfWatching);
  } else {
    print(text_report({profile_to_show(watched.recording, symbolizer)}));
  }
  return 0;
}

}  // namespace allocswap
