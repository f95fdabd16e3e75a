#include "profiler/analysis/perf_map.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdlib>

#include "support/error.h"
#include "support/file.h"
#include "support/quantity.h"

namespace allocswap {

// Each line is "START SIZE NAME", in hexadecimal. Where code has replaced other code, the later line stands.
PerfMap::PerfMap(int pid, double started) {
  constexpr size_t kLargestMap = 256 * kMiB;
  const Descriptor file = open_file(cat("/tmp/perf-", pid, ".map"), O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
      static_cast<double>(status.st_mtime) < started - 2)
    return;
  for (const std::string& line : split(read_all(file.get(), kLargestMap).value_or(""), "\n")) {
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

}  // namespace allocswap
