#include "launcher/memory/totals.h"

#include <algorithm>
#include <map>

#include "support/file.h"

namespace allocswap {

MemoryUse measure_memory(const std::vector<ProcessStatus>& processes) {
  std::map<pid_t, std::string> rollups;
  for (const ProcessStatus& process : processes)
    rollups[process.pid] = read_file(cat("/proc/", process.pid, "/smaps_rollup")).value_or("");
  MemoryUse use;
  double file_pages = 0;
  for (const auto& [pid, rollup] : rollups) {
    const std::string status = read_file(cat("/proc/", pid, "/status")).value_or("");
    // It has ended, and its share may have passed to those that were read after it.
    if (!contains(status, "RssAnon:")) continue;
    // A process that changed its user hides its rollup from us, and then counts in full.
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

double anonymous_bytes(pid_t pid) {
  return bytes_in_field(read_file(cat("/proc/", pid, "/status")).value_or(""), "RssAnon");
}

double resident_bytes(const std::vector<ProcessStatus>& processes) {
  return processes.size() == 1 ? processes[0].resident_bytes : measure_memory(processes).resident;
}

}  // namespace allocswap
