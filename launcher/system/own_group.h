// A program such as timeout moves to a process group of its own. If it leads a job already, that changes
// nothing, and it still gets the job's signals and its terminal. Under us it does leave, so we make up for
// that.
#pragma once

#include <sys/types.h>

#include "launcher/system/signal_relay.h"
#include "support/file.h"

namespace allocswap {

class OwnGroup {
 public:
  // Before the program starts. Signals must be blocked.
  OwnGroup();
  OwnGroup(const OwnGroup&) = delete;
  OwnGroup& operator=(const OwnGroup&) = delete;
  ~OwnGroup();

  void follow(pid_t program) { program_ = program; }
  // For a signal that our group has had.
  void share_signal(const signalfd_siginfo& signal) const;
  // Call it often. SIGTTOU must be blocked.
  void share_terminal();

 private:
  [[nodiscard]] bool has_left() const;

  pid_t program_ = 0;
  std::optional<Witness> outsider_;
  Descriptor terminal_;
};

}  // namespace allocswap
