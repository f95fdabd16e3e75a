#include "launcher/system/own_group.h"

#include <fcntl.h>

#include <algorithm>
#include <csignal>

#include "launcher/system/process_tree.h"

namespace allocswap {
namespace {

// The other commands of a pipeline.
bool group_has_strangers() {
  const std::set<pid_t> pids = list_processes();
  return std::any_of(pids.begin(), pids.end(), [](pid_t pid) {
    return pid != getpid() && getpgid(pid) == getpid() &&
           read_process_status(pid).value_or(ProcessStatus{}).parent != getpid();
  });
}

}  // namespace

OwnGroup::OwnGroup() {
  if (getpgrp() != getpid()) return;
  outsider_.emplace(Witness::kApart);
  terminal_ = open_file("/dev/tty", O_RDONLY | O_NONBLOCK);
}

OwnGroup::~OwnGroup() {
  if (terminal_ && tcgetpgrp(terminal_.get()) == program_) tcsetpgrp(terminal_.get(), getpgrp());
}

bool OwnGroup::has_left() const { return outsider_ && getpgid(program_) == program_; }

// If the outsider has had it too, it went to every process, as a service manager's does.
void OwnGroup::share_signal(const signalfd_siginfo& signal) const {
  if (has_left() && !outsider_->has_had(signal)) killpg(program_, static_cast<int>(signal.ssi_signo));
}

// Only one group can have the terminal, so in a pipeline it stays ours. The program may have been stopped
// already for using it.
void OwnGroup::share_terminal() {
  if (!terminal_ || !has_left() || tcgetpgrp(terminal_.get()) != getpid()) return;
  if (group_has_strangers() || tcsetpgrp(terminal_.get(), program_) != 0) return terminal_.reset();
  killpg(program_, SIGCONT);
}

}  // namespace allocswap
