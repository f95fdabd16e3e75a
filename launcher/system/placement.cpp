#include "launcher/system/placement.h"

#include "support/file.h"
#include "support/text.h"

namespace allocswap {

// The kernel refuses an empty set, and the thread then stays as it was.
template <typename Change>
void Placement::confine(pid_t thread, Change change) {
  cpu_set_t allowed;
  if (sched_getaffinity(thread, sizeof allowed, &allowed) != 0) return;
  const cpu_set_t fewer = change(allowed);
  if (sched_setaffinity(thread, sizeof fewer, &fewer) == 0) allowed_before_.emplace_back(thread, allowed);
}

Placement::Placement(const std::vector<ProcessStatus>& processes, size_t turn) {
  size_t ours = 0;
  confine(0, [&](const cpu_set_t& allowed) {
    size_t to_skip = turn % static_cast<size_t>(CPU_COUNT(&allowed));
    while (!CPU_ISSET(ours, &allowed) || to_skip-- > 0) ++ours;
    cpu_set_t one{};
    CPU_SET(ours, &one);
    return one;
  });
  for (const ProcessStatus& process : processes) {
    for (const std::string& thread : list_directory(cat("/proc/", process.pid, "/task"))) {
      confine(std::stoi(thread), [&](cpu_set_t allowed) {
        CPU_CLR(ours, &allowed);
        return allowed;
      });
    }
  }
}

Placement::~Placement() {
  for (const auto& [thread, allowed] : allowed_before_) sched_setaffinity(thread, sizeof allowed, &allowed);
}

}  // namespace allocswap
