#include "launcher/system/process_tree.h"

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <map>

#include "launcher/system/control_group.h"
#include "support/file.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

std::optional<ProcessStatus> parse_stat_file(const std::string& path) {
  const std::string text = read_file(path).value_or("");
  // The name, in brackets, may hold anything.
  const size_t name_end = text.rfind(')');
  const Strings fields = name_end == std::string::npos ? Strings() : split(text.substr(name_end + 1), " ");
  if (fields.size() < 31) return std::nullopt;
  const auto number = [&](size_t index) { return std::strtol(fields[index].c_str(), nullptr, 10); };
  return ProcessStatus{.pid = static_cast<pid_t>(std::strtol(text.c_str(), nullptr, 10)),
                       .parent = static_cast<pid_t>(number(1)),
                       .group = static_cast<pid_t>(number(2)),
                       .state = fields[0][0],
                       .threads = number(17),
                       .resident_bytes = static_cast<double>(number(21) * sysconf(_SC_PAGESIZE)),
                       .childrens_cpu_seconds = static_cast<double>(number(13) + number(14)) /
                                                static_cast<double>(sysconf(_SC_CLK_TCK)),
                       .ignores_children = (number(30) >> (SIGCHLD - 1) & 1) != 0};
}

// From a line such as "Pss_Anon:   1234 kB".
double bytes_in_field(const std::string& text, std::string_view name) {
  const size_t at = text.find(cat("\n", name, ":"));
  return at == std::string::npos ? 0 : std::strtod(text.c_str() + at + name.size() + 2, nullptr) * kKiB;
}

}  // namespace

std::optional<ProcessStatus> read_process_status(pid_t pid) {
  return parse_stat_file(cat("/proc/", pid, "/stat"));
}

int running_threads(const ProcessStatus& process) {
  if (process.threads <= 1) return process.state == 'R' ? 1 : 0;
  const std::string folder = cat("/proc/", process.pid, "/task/");
  int running = 0;
  for (const std::string& thread : list_directory(folder)) {
    const auto status = parse_stat_file(cat(folder, thread, "/stat"));
    running += status && status->state == 'R' ? 1 : 0;
    if (running == 2) break;
  }
  return running;
}

std::vector<ProcessStatus> ProcessTree::scan() {
  std::set<pid_t> strangers;
  std::map<pid_t, ProcessStatus> others;
  for (const std::string& name : list_directory("/proc")) {
    const auto pid = static_cast<pid_t>(std::strtol(name.c_str(), nullptr, 10));
    if (pid <= 0 || pid == root_) continue;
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

std::vector<ProcessStatus> ProcessTree::descendants() {
  std::vector<ProcessStatus> found = scan();
  // A main thread that has ended shows as a zombie while the other threads run on.
  std::erase_if(found,
                [](const ProcessStatus& status) { return status.state == 'Z' && status.threads <= 1; });
  return found;
}

// A child that is waited for during a reading could count twice or not at all, so that reading is done again.
double ProcessTree::cpu_seconds() {
  constexpr int kMostReadings = 20;
  const auto of_children = [](pid_t pid) {
    return read_process_status(pid).value_or(ProcessStatus{}).childrens_cpu_seconds;
  };
  for (int reading = 1;; ++reading) {
    double own = 0, before = of_children(root_);
    const std::vector<ProcessStatus> members = scan();
    for (const ProcessStatus& member : members) {
      if (member.ignores_children) return NAN;
      before += member.childrens_cpu_seconds;
      timespec used{};
      if (clockid_t clock = 0; clock_getcpuclockid(member.pid, &clock) == 0) clock_gettime(clock, &used);
      own += static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
    }
    double after = of_children(root_);
    for (const ProcessStatus& member : members) after += of_children(member.pid);
    if (after == before || reading == kMostReadings) return own + before;
  }
}

MemoryUse measure_memory(const std::vector<ProcessStatus>& processes) {
  MemoryUse use;
  double file_pages = 0;
  for (const ProcessStatus& process : processes) {
    const std::string status = read_file(cat("/proc/", process.pid, "/status")).value_or("");
    const std::string rollup = read_file(cat("/proc/", process.pid, "/smaps_rollup")).value_or("");
    // A process that changed its user hides the second file from us, and then counts in full.
    use.resident += contains(rollup, "Pss_Anon:")
                        ? bytes_in_field(rollup, "Pss_Anon") + bytes_in_field(rollup, "Pss_Shmem")
                        : bytes_in_field(status, "RssAnon") + bytes_in_field(status, "RssShmem");
    use.anonymous += bytes_in_field(rollup, "Anonymous");
    use.huge += bytes_in_field(rollup, "AnonHugePages");
    // A proportional share of files would shrink with every other copy of the program that runs.
    file_pages = std::max(file_pages, bytes_in_field(status, "RssFile"));
  }
  use.resident += file_pages;
  return use;
}

PrivateMemory measure_private_memory(const std::vector<ProcessStatus>& processes,
                                     std::string_view mapped_file) {
  // A thread's heap is a reservation of this size and alignment, whose start is in use. Runtimes put their
  // own aligned heaps at low addresses.
  constexpr uint64_t kThreadHeap = uint64_t{64} << 20;
  constexpr uint64_t kLowestMapping = uint64_t{1} << 40;
  PrivateMemory memory;
  for (const ProcessStatus& process : processes) {
    const std::string text = read_file(cat("/proc/", process.pid, "/smaps")).value_or("");
    if (!contains(text, mapped_file)) continue;
    for (size_t at = 0, end = 0; (end = text.find("\nVmFlags:", at)) != std::string::npos;
         at = text.find('\n', end + 1) + 1) {
      const std::string mapping = text.substr(at, end - at);
      const std::string heading = mapping.substr(0, mapping.find('\n'));
      if (contains(heading, "/")) continue;
      const double bytes = bytes_in_field(mapping, "Pss");
      const uint64_t start = std::strtoull(heading.c_str(), nullptr, 16);
      memory.bytes += bytes;
      if (contains(heading, "[heap]") || (start % kThreadHeap == 0 && start >= kLowestMapping))
        memory.in_glibc_heaps += bytes;
    }
  }
  return memory;
}

double resident_bytes(const std::vector<ProcessStatus>& processes) {
  return processes.size() == 1 ? processes[0].resident_bytes : measure_memory(processes).resident;
}

double available_memory() {
  return std::min(bytes_in_field(read_file("/proc/meminfo").value_or(""), "MemAvailable"),
                  memory_left_in_control_groups());
}

}  // namespace allocswap
