#include "launcher/process/kept_run.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cmath>

#include "support/clock.h"
#include "support/error.h"

namespace allocswap {

void KeptRun::Unmap::operator()(KeeperReport* report) const { munmap(report, sizeof *report); }

KeptRun::KeptRun(const KeepRequest& request) {
  void* shared =
      mmap(nullptr, sizeof(KeeperReport), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  std::array<int, 2> ends{};
  if (shared == MAP_FAILED || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail_with_errno("cannot prepare a run");
  }
  report_.reset(static_cast<KeeperReport*>(shared));
  channel_ = adopt(ends[0]);
  Descriptor far_end = adopt(ends[1]);
  Pipe gate = make_pipe();
  keeper_ = start_child([&] { keep(request, far_end.get(), gate.read_end.get(), *report_); });
  far_end.reset();
  gate_ = std::move(gate.write_end);
  if (read_all(channel_.get(), 1) == "r")
    exit_event_ = adopt(static_cast<int>(syscall(SYS_pidfd_open, pid(), 0)));
  if (exit_event_) return;
  abandon();
  fail("cannot start a run; check the limits on processes and open files, and that Linux is 5.9 or later");
}

void KeptRun::resume() {
  if (!gate_) {
    killpg(pid(), SIGCONT);
    return;
  }
  write_all(gate_.get(), "g");
  gate_.reset();
}

double KeptRun::pause() {
  constexpr double kLongestCall = 2;
  killpg(pid(), SIGSTOP);
  const double signalled = now();
  double last_seen = signalled;
  const auto wait_until_still = [&](pid_t member) {
    while (last_seen < signalled + kLongestCall) {
      const double before = now();
      const auto status = read_process_status(member);
      if (!status || status->group != pid() || running_threads(*status) == 0) return;
      last_seen = before;
      // It may need our processor to get as far as stopping.
      if (before - signalled < 200e-6) {
        sched_yield();
      } else {
        usleep(50);
      }
    }
  };
  wait_until_still(pid());
  for (const std::atomic<pid_t>& member : report_->recent_members) {
    if (member != 0 && member != pid()) wait_until_still(member);
  }
  return last_seen;
}

bool KeptRun::wait(double seconds) const {
  pollfd ended{exit_event_.get(), POLLIN, 0};
  seconds = std::clamp(seconds, 0.0, 3600.0);
  const timespec limit{static_cast<time_t>(seconds),
                       static_cast<long>((seconds - std::floor(seconds)) * 1e9)};
  return ppoll(&ended, 1, &limit, nullptr) > 0;
}

bool KeptRun::left_daemons() const { return read_all(channel_.get(), 1) == "d"; }

bool KeptRun::is_all_over() const {
  pollfd closed{channel_.get(), POLLIN, 0};
  return poll(&closed, 1, 0) > 0;
}

const KeeperReport& KeptRun::abandon() {
  channel_.reset();
  gate_.reset();
  if (keeper_ != 0) wait_for(std::exchange(keeper_, 0));
  return *report_;
}

std::string KeptRun::log(size_t limit) const {
  const uint64_t end = report_->logged_bytes;
  std::string text;
  for (uint64_t at = end - std::min({end, limit, report_->log.size()}); at < end; ++at)
    text += report_->log[at % report_->log.size()];
  return text;
}

}  // namespace allocswap
