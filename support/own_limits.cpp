#include "support/own_limits.h"

#include <sys/resource.h>

#include <csignal>

#include "support/file.h"
#include "support/quantity.h"

namespace allocswap {

void limit_this_process(unsigned seconds, int64_t more_bytes) {
  sigset_t alarms;
  sigemptyset(&alarms);
  sigaddset(&alarms, SIGALRM);
  sigprocmask(SIG_UNBLOCK, &alarms, nullptr);
  std::signal(SIGALRM, SIG_DFL);
  alarm(seconds);
  rlimit limit{};
  getrlimit(RLIMIT_DATA, &limit);
  const Strings used = status_field(getpid(), "VmData");
  limit.rlim_cur =
      std::min<rlim_t>((used.empty() ? 0 : std::stoll(used[0])) * kKiB + more_bytes, limit.rlim_max);
  setrlimit(RLIMIT_DATA, &limit);
}

}  // namespace allocswap
