#include "launcher/run/monitored_run.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cmath>

#include "launcher/system/interruption.h"
#include "support/clock.h"
#include "support/error.h"

namespace allocswap {

void MonitoredRun::Unmap::operator()(MonitorReport* report) const { munmap(report, sizeof *report); }

MonitoredRun::MonitoredRun(const RunPlan& plan) {
  void* shared =
      mmap(nullptr, sizeof(MonitorReport), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  std::array<int, 2> ends{};
  if (shared == MAP_FAILED || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail_with_errno("cannot prepare a run");
  }
  report_.reset(static_cast<MonitorReport*>(shared));
  channel_ = adopt(ends[0]);
  Descriptor far_end = adopt(ends[1]);
  Pipe gate = make_pipe();
  monitor_ = start_child([&] { monitor_run(plan, far_end.get(), gate.read_end.get(), *report_); });
  tree_ = ProcessTree(monitor_);
  far_end.reset();
  gate_ = std::move(gate.write_end);
  if (read_all(channel_.get(), 1) == "r")
    exit_event_ = adopt(static_cast<int>(syscall(SYS_pidfd_open, pid(), 0)));
  if (exit_event_) return;
  abandon();
  fail("cannot start a run; check the limits on processes and open files, and that Linux is 5.9 or later");
}

void MonitoredRun::resume() {
  if (!gate_) {
    killpg(pid(), SIGCONT);
    return;
  }
  write_all(gate_.get(), "g");
  gate_.reset();
}

double MonitoredRun::pause() {
  constexpr double kLongestCall = 2;
  killpg(pid(), SIGSTOP);
  const double signalled = now();
  double last_seen = signalled;
  const auto wait_until_still = [&](pid_t member) {
    while (now() < signalled + kLongestCall) {
      const double before = now();
      const auto status = read_process_status(member);
      if (!status || status->group != pid() || running_threads(*status) == 0) return;
      // Without our stop, the program would have run on beside the helper.
      if (!only_helper_runs(*status)) last_seen = before;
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

bool MonitoredRun::wait(double seconds) const {
  pollfd ended{exit_event_.get(), POLLIN, 0};
  seconds = std::clamp(seconds, 0.0, 3600.0);
  const timespec limit{static_cast<time_t>(seconds),
                       static_cast<long>((seconds - std::floor(seconds)) * 1e9)};
  return ppoll(&ended, 1, &limit, nullptr) > 0;
}

bool MonitoredRun::left_daemons() const { return read_all(channel_.get(), 1) == "d"; }

bool MonitoredRun::is_all_over() const {
  pollfd closed{channel_.get(), POLLIN, 0};
  return poll(&closed, 1, 0) > 0;
}

void MonitoredRun::let_go() {
  report_->interruption = interrupting_signal();
  channel_.reset();
  gate_.reset();
}

const MonitorReport& MonitoredRun::abandon() {
  let_go();
  if (monitor_ != 0) wait_for(std::exchange(monitor_, 0));
  return *report_;
}

std::string MonitoredRun::log(size_t limit) const {
  const uint64_t end = report_->logged_bytes;
  std::string text;
  for (uint64_t at = end - std::min({end, limit, report_->log.size()}); at < end; ++at)
    text += report_->log[at % report_->log.size()];
  return text;
}

}  // namespace allocswap
