#include "launcher/system/control_group.h"

#include <algorithm>
#include <cmath>

#include "support/file.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

// Our groups for `controller`, and all above them. A container may have only the top one of a path.
Strings group_folders(std::string_view root, std::string_view controller, int pid = 0) {
  Strings folders;
  for (const std::string& line :
       split(read_file(cat(root, "/proc/", pid != 0 ? cat(pid) : "self", "/cgroup")).value_or(""), "\n")) {
    // "ID:CONTROLLERS:PATH", with no controllers in version 2.
    const size_t start = line.find(':') + 1;
    const size_t end = line.find(':', start);
    const std::string controllers = line.substr(start, end - start);
    if (!controllers.empty() && !contains(split(controllers, ","), controller)) continue;
    folders.push_back(cat(root, "/sys/fs/cgroup/", controllers, "/"));
    for (const std::string& part : split(line.substr(end + 1), "/"))
      folders.push_back(cat(folders.back(), part, "/"));
  }
  return folders;
}

Strings words_in(const std::string& path) { return split(read_file(path).value_or(""), " \n"); }

// No limit is written "max" or -1, or has no file.
double limit_at(const Strings& words, size_t index) {
  const double limit = index < words.size() ? to_number(words[index]).value_or(-1) : -1;
  return limit >= 0 ? limit : INFINITY;
}

}  // namespace

double memory_left_in_control_groups(std::string_view root, int pid) {
  double least = INFINITY;
  for (const std::string& folder : group_folders(root, "memory", pid)) {
    double room = INFINITY;
    for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"})
      room = std::min(room, limit_at(words_in(folder + name), 0));
    // The rest of what the group uses is cache, which gives way.
    const Strings use = words_in(folder + "memory.stat");
    const Strings held =
        contains(use, "anon") ? Strings{"anon", "shmem"} : Strings{"total_rss", "total_shmem"};
    for (size_t index = 0; index + 1 < use.size(); index += 2) {
      if (contains(held, use[index])) room -= to_number(use[index + 1]).value_or(0);
    }
    least = std::min(least, room);
  }
  return least;
}

double cpu_quota(std::string_view root) {
  double least = INFINITY;
  for (const std::string& folder : group_folders(root, "cpu")) {
    Strings quota_and_period;
    for (const char* name : {"cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"}) {
      for (std::string& word : words_in(folder + name)) quota_and_period.push_back(std::move(word));
    }
    if (quota_and_period.size() == 2)
      least = std::min(least, limit_at(quota_and_period, 0) / limit_at(quota_and_period, 1));
  }
  return least;
}

}  // namespace allocswap
