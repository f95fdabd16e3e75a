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

OwnGroup::OwnGroup(pid_t program) : program_(program) {
  if (getpgrp() == getpid()) terminal_ = open_file("/dev/tty", O_RDONLY | O_NONBLOCK);
}

OwnGroup::~OwnGroup() {
  if (terminal_ && tcgetpgrp(terminal_.get()) == program_) tcsetpgrp(terminal_.get(), getpgrp());
}

bool OwnGroup::has_left() const { return getpgrp() == getpid() && getpgid(program_) == program_; }

void OwnGroup::share_signal(int number) const {
  if (has_left()) killpg(program_, number);
}

// Only one group can have the terminal, so in a pipeline it stays ours. The program may have been stopped
// already for using it.
void OwnGroup::share_terminal() {
  if (!terminal_ || !has_left() || tcgetpgrp(terminal_.get()) != getpid()) return;
  if (group_has_strangers() || tcsetpgrp(terminal_.get(), program_) != 0) return terminal_.reset();
  killpg(program_, SIGCONT);
}

}  // namespace allocswap
