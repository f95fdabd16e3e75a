#include "launcher/run/archivist.h"

#include <sys/stat.h>

#include <csignal>

#include "launcher/system/process_tree.h"
#include "support/clock.h"

namespace allocswap {
namespace {

// The numbers that processes of other pid namespaces know themselves by.
std::set<int> list_inner_pids() {
  std::set<int> inner;
  for (const pid_t pid : list_processes()) {
    if (const Strings numbers = status_field(pid, "NSpid"); numbers.size() > 1)
      inner.insert(std::stoi(numbers.back()));
  }
  return inner;
}

}  // namespace

void Archivist::look() {
  constexpr double kLeastInterval = 0.05, kShareOfTime = 0.01;
  if (!archive_.is_due() || now() < next_due_) return;
  struct stat own {};
  stat("/proc/self/ns/pid", &own);
  std::optional<std::set<int>> inner_pids;
  double cost_of_listing = 0;
  archive_.fold_in_ended([&](int pid, uint64_t pid_namespace) {
    const bool is_known = pid_namespace != 0, is_ours = pid_namespace == own.st_ino;
    if ((is_ours || !is_known) && (kill(pid, 0) == 0 || errno != ESRCH)) return false;
    if (is_ours && is_known) return true;
    if (!inner_pids) {
      const double used = cpu_time();
      inner_pids = list_inner_pids();
      cost_of_listing = cpu_time() - used;
    }
    return !inner_pids->contains(pid);
  });
  // All other work is a small part of what each process took to start, and must keep pace.
  next_due_ = now() + std::max(kLeastInterval, cost_of_listing / kShareOfTime);
}

}  // namespace allocswap
