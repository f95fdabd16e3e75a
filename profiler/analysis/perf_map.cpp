#include "profiler/analysis/perf_map.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdlib>
#include <ctime>

#include "support/error.h"
#include "support/file.h"
#include "support/quantity.h"

namespace allocswap {

// Each line is "START SIZE NAME", in hexadecimal. Where code has replaced other code, the later line stands.
PerfMap::PerfMap(std::string_view text) {
  for (const std::string& line : split(text, "\n")) {
    char* rest = nullptr;
    const uint64_t start = std::strtoull(line.c_str(), &rest, 16);
    const uint64_t end = start + std::strtoull(rest, &rest, 16);
    if (end <= start || *rest != ' ' || rest[1] == '\0') continue;
    functions_.erase(functions_.lower_bound(start), functions_.lower_bound(end));
    functions_[start] = {end, std::string(rest + 1).substr(0, 4096)};
  }
}

const std::string* PerfMap::name_at(uint64_t address) const {
  auto after = functions_.upper_bound(address);
  return after != functions_.begin() && address < (--after)->second.end ? &after->second.name : nullptr;
}

std::optional<PerfMaps::Writer> PerfMaps::look_at(int pid) const {
  constexpr size_t kStartTime = 19;  // After the name, which may hold anything.
  const std::string process = cat("/proc/", pid), stat = read_file(process + "/stat").value_or("");
  const Strings fields = split(stat.substr(stat.rfind(')') + 1), " ");
  const Strings numbers = status_field(pid, "NSpid"), users = status_field(pid, "Uid");
  auto folder =
      std::make_shared<Descriptor>(open_file(process + "/root/tmp", O_PATH | O_DIRECTORY | O_NOFOLLOW));
  if (fields.size() <= kStartTime || numbers.empty() || users.empty()) return std::nullopt;
  if (!*folder) *folder = open_file("/tmp", O_PATH);  // A process that has changed its user hides its root.
  for (const auto& [other, writer] : writers_) {
    if (is_same_file(writer.folder->get(), folder->get())) folder = writer.folder;
  }
  timespec uptime{};
  clock_gettime(CLOCK_BOOTTIME, &uptime);
  const double age = static_cast<double>(uptime.tv_sec) -
                     std::stod(fields[kStartTime]) / static_cast<double>(sysconf(_SC_CLK_TCK));
  return Writer{folder, numbers.back(), static_cast<uid_t>(std::stoul(users.back())),
                static_cast<double>(std::time(nullptr)) - age};
}

// A forked child has its parent's code too.
void PerfMaps::note_writers(const Snapshot& snapshot) {
  std::map<int, Writer> writers;
  for (size_t index = 0; index < snapshot.images.size(); ++index) {
    if (!snapshot.images[index].has_generated_code) continue;
    for (size_t each = index; each != SIZE_MAX; each = snapshot.images[each].forked_from) {
      const int pid = snapshot.processes[each].pid;
      if (const auto seen = !writers_.contains(pid) ? look_at(pid) : std::nullopt)
        writers_.emplace(pid, *seen);
      if (const auto known = writers_.find(pid); known != writers_.end()) writers.insert(*known);
    }
  }
  writers_ = std::move(writers);
}

PerfMap PerfMaps::read(int pid, double started) const {
  constexpr size_t kLargestMap = 256 * kMiB;
  constexpr double kRoundingOfTimes = 2;
  const auto known = writers_.find(pid);
  const Writer writer =
      known != writers_.end()
          ? known->second
          : Writer{std::make_shared<Descriptor>(open_file("/tmp", O_PATH)), cat(pid), geteuid(), started};
  const Descriptor file = adopt(openat(writer.folder->get(), cat("perf-", writer.own_pid, ".map").c_str(),
                                       O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  const bool is_its_own = file && fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) &&
                          is_written_only_by(status, writer.user) &&
                          static_cast<double>(status.st_mtime) >= writer.started - kRoundingOfTimes;
  return PerfMap(is_its_own ? read_all(file.get(), kLargestMap).value_or("") : "");
}

}  // namespace allocswap
