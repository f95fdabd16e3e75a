#include "launcher/system/process_tree.h"

#include <sys/syscall.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <map>
#include <utility>

#include "launcher/system/control_group.h"
#include "shim/loader/settings.h"
#include "support/clock.h"
#include "support/error.h"
#include "support/file.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

double seconds_suspended() {
  timespec since_boot{};
  clock_gettime(CLOCK_BOOTTIME, &since_boot);
  return static_cast<double>(since_boot.tv_sec) + static_cast<double>(since_boot.tv_nsec) / 1e9 - now();
}

std::optional<ProcessStatus> parse_stat_file(const std::string& path) {
  constexpr long kForkedWithoutExec = 0x40;
  const std::string text = read_file(path).value_or("");
  // The name, in brackets, may hold anything.
  const size_t name_start = text.find('(') + 1, name_end = text.rfind(')');
  const Strings fields = name_end == std::string::npos ? Strings() : split(text.substr(name_end + 1), " ");
  if (fields.size() < 37) return std::nullopt;
  const auto number = [&](size_t index) { return std::strtol(fields[index].c_str(), nullptr, 10); };
  return ProcessStatus{
      .pid = static_cast<pid_t>(std::strtol(text.c_str(), nullptr, 10)),
      .parent = static_cast<pid_t>(number(1)),
      .group = static_cast<pid_t>(number(2)),
      .name = text.substr(name_start, name_end - name_start),
      .state = fields[0][0],
      .threads = number(17),
      .resident_bytes = static_cast<double>(number(21) * sysconf(_SC_PAGESIZE)),
      .minor_faults = static_cast<double>(number(7)),
      .childrens_cpu_seconds =
          static_cast<double>(number(13) + number(14)) / static_cast<double>(sysconf(_SC_CLK_TCK)),
      .ignores_children = (number(30) >> (SIGCHLD - 1) & 1) != 0,
      .processor = static_cast<int>(number(36)),
      .is_unchanged_fork = (number(6) & kForkedWithoutExec) != 0,
      .started = static_cast<double>(number(19) + 1) / static_cast<double>(sysconf(_SC_CLK_TCK)) -
                 seconds_suspended(),
      .heap_start = fields.size() > 44 ? static_cast<uint64_t>(number(44)) : 0};
}

int count_threads(const ProcessStatus& process, bool (*counts)(const ProcessStatus&), int most) {
  if (process.threads <= 1) return counts(process) ? 1 : 0;
  const std::string folder = cat("/proc/", process.pid, "/task/");
  int count = 0;
  for (const std::string& thread : list_directory(folder)) {
    count += counts(parse_stat_file(cat(folder, thread, "/stat")).value_or(ProcessStatus{})) ? 1 : 0;
    if (count == most) break;
  }
  return count;
}

}  // namespace

std::set<pid_t> list_processes() {
  std::set<pid_t> pids;
  for (const std::string& name : list_directory("/proc")) {
    if (const auto pid = static_cast<pid_t>(std::strtol(name.c_str(), nullptr, 10)); pid > 0)
      pids.insert(pid);
  }
  return pids;
}

std::optional<ProcessStatus> read_process_status(pid_t pid) {
  std::optional<ProcessStatus> status = parse_stat_file(cat("/proc/", pid, "/stat"));
  if (status && status->state == 'Z' && status->threads > 1) {
    const ProcessStatus other = parse_stat_file(folder_in_proc(pid) + "/stat").value_or(ProcessStatus{});
    status->resident_bytes = other.resident_bytes;
    status->heap_start = other.heap_start;
  }
  return status;
}

pid_t live_thread_of(pid_t pid) {
  const auto has_memory = [](const std::string& id) {
    return !read_link(cat("/proc/", id, "/exe")).empty() || errno != ENOENT;
  };
  if (has_memory(cat(pid))) return pid;
  for (const std::string& id : list_directory(cat("/proc/", pid, "/task"))) {
    if (has_memory(id)) return std::stoi(id);
  }
  return pid;
}

pid_t parse_pid(std::string_view text) {
  if (const Strings words = split(text, " \n,"); words.size() > 1)
    fail("give one pid, not ", words.size(),
         "; its descendants are covered, so take the oldest ('pgrep -o NAME')");
  const auto pid = static_cast<pid_t>(parse_integer(text, "PID", 1, INT32_MAX));
  const auto status = read_process_status(static_cast<pid_t>(status_number(pid, "Tgid")));
  if (!status || (status->state == 'Z' && status->threads <= 1))
    fail("there is no process ", pid, "; 'pgrep -o NAME' finds a program's pid");
  return status->pid;
}

long status_number(pid_t pid, std::string_view name) {
  const Strings words = status_field(pid, name);
  return words.empty() ? 0 : std::strtol(words[0].c_str(), nullptr, 10);
}

Strings read_command_line(pid_t pid) {
  Strings words = split(read_file(cat("/proc/", pid, "/cmdline")).value_or(""), {"\0", 1});
  // A server that sets its title pads it.
  if (words.size() == 1) return split(words[0], " ");
  return words;
}

int running_threads(const ProcessStatus& process) {
  return count_threads(
      process, [](const ProcessStatus& thread) { return thread.state == 'R'; }, 2);
}

// In a process that is ending, the helper may be the thread that frees the program's memory.
bool only_helper_runs(const ProcessStatus& process) {
  const auto runs_for_program = [](const ProcessStatus& thread) {
    return thread.state == 'R' && thread.name != settings::kHelperThreadName;
  };
  return process.state == 'T' && count_threads(process, runs_for_program, 1) == 0;
}

bool has_nothing_to_do(const ProcessStatus& process) {
  const auto has_work = [](const ProcessStatus& thread) {
    return thread.state == 'R' || thread.state == 'D' || thread.state == 'T';
  };
  return count_threads(process, has_work, 1) == 0 &&
         !read_file(cat("/proc/", process.pid, "/syscall")).value_or("").starts_with(cat(SYS_read, " 0x0 "));
}

double own_cpu_seconds(pid_t pid) {
  timespec used{};
  if (clockid_t clock = 0; clock_getcpuclockid(pid, &clock) == 0) clock_gettime(clock, &used);
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

ProcessTree ProcessTree::from_now_on() {
  ProcessTree tree(getpid());
  tree.strangers_ = list_processes();
  return tree;
}

std::vector<ProcessStatus> ProcessTree::scan(Listing listing) {
  // Listing /proc is most of a look, and finds nothing new while the kernel gives out no id. A process shows
  // a moment after it gets its id, so the list is trusted only for a while.
  constexpr double kLongestTrust = 0.25;
  const std::string last_id =
      listing == kRecent ? read_file("/proc/sys/kernel/ns_last_pid").value_or("") : "";
  const bool is_still = !last_id.empty() && std::exchange(last_id_, last_id) == last_id;
  if (!is_still || now() >= listed_until_) {
    listed_ = list_processes();
    listed_until_ = is_still ? now() + kLongestTrust : 0;
  }
  std::set<pid_t> strangers;
  std::map<pid_t, ProcessStatus> others;
  for (const pid_t pid : listed_) {
    if (pid == root_) continue;
    if (strangers_.contains(pid)) {
      strangers.insert(pid);
    } else if (const auto status = read_process_status(pid)) {
      others[pid] = *status;
    }
  }
  std::vector<ProcessStatus> found;
  for (const auto& [pid, status] : others) {
    pid_t ancestor = status.parent;
    for (size_t steps = 0; steps < others.size() && others.contains(ancestor); ++steps)
      ancestor = others[ancestor].parent;
    if (ancestor == root_) found.push_back(status);
    // One whose parent vanished during the scan is looked at again next time.
    if (ancestor == 0 || strangers.contains(ancestor)) strangers.insert(pid);
  }
  strangers_ = std::move(strangers);
  return found;
}

std::vector<ProcessStatus> ProcessTree::descendants(Listing listing) {
  std::vector<ProcessStatus> found = scan(listing);
  if (const auto root = extent_ == kWithRoot ? read_process_status(root_) : std::nullopt)
    found.insert(found.begin(), *root);
  // A main thread that has ended shows as a zombie while the other threads run on.
  std::erase_if(found, [](const ProcessStatus& status) {
    return (status.state == 'Z' && status.threads <= 1) || status.name == kCensusThreadName;
  });
  return found;
}

// A child that is waited for during a reading could count twice or not at all, so that reading is done again.
double ProcessTree::cpu_seconds(Wanted wanted) {
  constexpr int kMostReadings = 20;
  const auto of_children = [](pid_t pid) {
    return read_process_status(pid).value_or(ProcessStatus{}).childrens_cpu_seconds;
  };
  for (int reading = 1;; ++reading) {
    double own = 0, before = of_children(root_);
    const std::vector<ProcessStatus> members = scan(kFresh);
    for (const ProcessStatus& member : members) {
      if (member.ignores_children && wanted == kAllOfIt) return NAN;
      before += member.childrens_cpu_seconds;
      own += own_cpu_seconds(member.pid);
    }
    double after = of_children(root_);
    for (const ProcessStatus& member : members) after += of_children(member.pid);
    if (after == before || reading == kMostReadings) return own + before;
  }
}

double bytes_in_field(const std::string& text, std::string_view name) {
  const size_t at = text.find(cat("\n", name, ":"));
  return at == std::string::npos ? 0 : std::strtod(text.c_str() + at + name.size() + 2, nullptr) * kKiB;
}

double available_memory() {
  return std::min(bytes_in_field(read_file("/proc/meminfo").value_or(""), "MemAvailable"),
                  memory_left_in_control_groups());
}

}  // namespace allocswap
