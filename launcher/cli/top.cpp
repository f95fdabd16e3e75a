#include <poll.h>
#include <termios.h>

#include <algorithm>
#include <csignal>

#include "launcher/cli/commands.h"
#include "launcher/cli/recorded_run.h"
#include "launcher/process/run_summary.h"
#include "profiler/analysis/profile_file.h"
#include "profiler/analysis/symbolizer.h"
#include "profiler/export/report.h"
#include "profiler/export/summary_text.h"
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
  return symbolizer.make_profile(snapshot, summarise(snapshot));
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

std::string rate_line(const RunSummary& summary, const RunSummary& earlier, const Style& style) {
  const Counts counts = total_counts(summary.processes);
  const Counts before = total_counts(earlier.processes);
  const auto rate = [&](uint64_t (Counts::*total)() const) {
    return static_cast<double>((counts.*total)() - (before.*total)()) /
           (summary.use.seconds - earlier.use.seconds);
  };
  return cat(style.dim("now       "), format_count(rate(&Counts::allocations)), " allocations/s, ",
             format_count(rate(&Counts::frees)), " frees/s, ", format_bytes(rate(&Counts::allocated_bytes)),
             "/s\n");
}

// False if the user quit, and true if the program ended.
bool watch(const Watched& watched, Symbolizer& symbolizer) {
  const FullScreen screen;
  const Metric* metric = kMetrics.data();
  RunSummary earlier;
  for (char key = 0; key != 'q'; key = screen.next_key()) {
    const auto launcher = read_process_status(watched.launcher);
    if (!launcher || launcher->state == 'Z') return true;
    for (const Metric& candidate : kMetrics) {
      if (key == candidate.name[0]) metric = &candidate;
    }
    const Style style = Style::of(STDOUT_FILENO);
    const Profile profile = profile_now(watched.recording, symbolizer);
    std::string text =
        cat(summary_lines(profile.summary, style), rate_line(profile.summary, earlier, style),
            timeline_lines(profile, style),
            style.dim("keys      a allocations, b bytes, p peak, l live, t temporary, q quit"), "\n\n");
    const size_t used = std::count(text.begin(), text.end(), '\n') + 2;
    text += hot_spot_table({.profile = profile, .style = style}, *metric,
                           style.height - std::min(used, style.height))
                .to_text(style);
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
    if (watch(watched, symbolizer))
      print("The program has ended. 'allocswap report' opens the profile that it left.\n");
  } else {
    print(text_report({profile_now(watched.recording, symbolizer)}));
  }
  return 0;
}

}  // namespace allocswap
