#include "launcher/memory/totals.h"

#include <algorithm>
#include <map>

#include "support/file.h"

namespace allocswap {

std::string read_status(pid_t pid) { return read_file(folder_in_proc(pid) + "/status").value_or(""); }

MemoryUse memory_in_status(const std::string& status) {
  const double reserved = bytes_in_field(status, "HugetlbPages");
  return {bytes_in_field(status, "VmRSS") + reserved, bytes_in_field(status, "RssAnon") + reserved};
}

MemoryUse add_up_memory(const std::vector<MemoryFiles>& processes) {
  MemoryUse use;
  double file_pages = 0, shared_reserved = 0;
  for (const auto& [status, rollup] : processes) {
    // It has ended, and its share may have passed to those that were read after it.
    if (!contains(status, "RssAnon:")) continue;
    const double reserved = bytes_in_field(rollup, "Private_Hugetlb");
    // A process that changed its user hides its rollup from us, and then counts in full.
    use.resident += contains(rollup, "Pss_Anon:")
                        ? bytes_in_field(rollup, "Pss_Anon") + bytes_in_field(rollup, "Pss_Shmem") + reserved
                        : memory_in_status(status).anonymous + bytes_in_field(status, "RssShmem");
    use.anonymous += bytes_in_field(rollup, "Anonymous") + reserved;
    use.huge += bytes_in_field(rollup, "AnonHugePages") + reserved;
    // A proportional share of files would shrink with every other copy of the program that runs.
    file_pages = std::max(file_pages, bytes_in_field(status, "RssFile"));
    // The kernel gives no proportional share of these.
    shared_reserved = std::max(shared_reserved, bytes_in_field(rollup, "Shared_Hugetlb"));
  }
  use.resident += file_pages + shared_reserved;
  return use;
}

MemoryUse measure_memory(const std::vector<ProcessStatus>& processes) {
  std::vector<MemoryFiles> files(processes.size());
  for (size_t index = 0; index < files.size(); ++index)
    files[index].rollup = read_file(folder_in_proc(processes[index].pid) + "/smaps_rollup").value_or("");
  for (size_t index = 0; index < files.size(); ++index)
    files[index].status = read_status(processes[index].pid);
  return add_up_memory(files);
}

double resident_bytes(const std::vector<ProcessStatus>& processes) {
  return (processes.size() == 1 ? memory_in_status(read_status(processes[0].pid)) : measure_memory(processes))
      .resident;
}

}  // namespace allocswap
