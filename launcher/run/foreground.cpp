#include "launcher/run/foreground.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>

#include "launcher/system/signal_relay.h"
#include "support/clock.h"

namespace allocswap {
namespace {

class Supervisor {
 public:
  Supervisor(const Command& command, bool wait_for_descendants)
      : wait_for_descendants_(wait_for_descendants) {
    if (wait_for_descendants) prctl(PR_SET_CHILD_SUBREAPER, 1);
    run_.pid = start_child([&] {
      relay_.restore_for_program();
      execute(command);
    });
    // A reader must see the end of a pipe when the program closes it. Our own descriptors close on exec.
    close_descriptors_if([](int number) { return number != STDERR_FILENO && fcntl(number, F_GETFD) == 0; });
  }

  ForegroundRun run(const OnSample& on_sample) {
    const double started = now();
    sampler_.splits_memory = !on_sample;
    double samples_in_age = 10;
    for (sampler_.next_due = started + 0.002; !is_over();) {
      if (const auto signal = relay_.next(sampler_.next_due - now())) handle(*signal);
      if (now() < sampler_.next_due) continue;
      const TreeSampler::Sample sample =
          sampler_.take(std::clamp((now() - started) / samples_in_age, 0.004, 0.1));
      if (on_sample) {
        samples_in_age = on_sample(sample) ? 30 : 10;
      } else {
        samples_in_age = sample.processes.size() == 1 ? 3 : 10;  // The kernel keeps a lone process's peak.
      }
    }
    run_.use = sampler_.result(now() - started);
    return run_;
  }

 private:
  bool is_over() { return ended_ && (!wait_for_descendants_ || sampler_.tree.descendants().empty()); }

  void handle(const signalfd_siginfo& signal) {
    const auto number = static_cast<int>(signal.ssi_signo);
    if (number == SIGCHLD && signal.ssi_code > 0) return reap();
    if (number == SIGCONT && static_cast<pid_t>(signal.ssi_pid) == waker_) return;
    run_.was_stopped = run_.was_stopped || number == SIGINT || number == SIGTERM || number == SIGQUIT;
    if (relay_.reached_the_group(signal) && !ended_) return;
    if (ended_) {
      for (const ProcessStatus& process : sampler_.tree.descendants()) {
        if (process.parent == getpid()) kill(process.pid, number);
      }
    } else if (static_cast<pid_t>(signal.ssi_pid) == run_.pid) {
      if (getppid() > 1) kill(getppid(), number);  // It meant to tell its parent.
    } else if (signal.ssi_code == SI_QUEUE) {
      sigqueue(run_.pid, number, sigval{.sival_ptr = reinterpret_cast<void*>(signal.ssi_ptr)});
    } else {
      kill(run_.pid, number);
    }
  }

  void reap() {
    int status = 0;
    rusage usage{};
    for (pid_t pid = 0; (pid = wait4(-1, &status, WNOHANG | WUNTRACED, &usage)) > 0;) {
      if (WIFSTOPPED(status)) {
        if (pid == run_.pid) stop_with_program(WSTOPSIG(status));
      } else if (pid == run_.pid || !sampler_.tree.ignores(pid)) {
        sampler_.add_ended(usage);
        if (pid == run_.pid) run_.wait_status = status;
        ended_ = ended_ || pid == run_.pid;
      }
    }
  }

  [[nodiscard]] bool program_is_stopped() const {
    return read_process_status(run_.pid).value_or(ProcessStatus{}).state == 'T';
  }

  // A shell sees a job stop only when we do. SIGSTOP is no part of job control. The program may be continued
  // or killed alone, and a stopped process cannot notice that, so a child watches in our place.
  void stop_with_program(int number) {
    constexpr useconds_t kBetweenLooks = 50'000;
    if (number == SIGSTOP || !program_is_stopped()) return;
    const pid_t launcher = getpid();
    waker_ = fork();
    if (waker_ == 0) {
      for (; getppid() == launcher; usleep(kBetweenLooks)) {
        if (!program_is_stopped()) kill(launcher, SIGCONT);
      }
      _exit(0);
    }
    act_on_signal(number);
    if (waker_ < 0) return;
    kill(waker_, SIGKILL);
    wait_for(waker_);
  }

  bool wait_for_descendants_;
  SignalRelay relay_;
  // It leaves out the relay's witness, and the children of a shell that forked before it became us.
  TreeSampler sampler_{true};
  ForegroundRun run_;
  pid_t waker_ = -1;
  bool ended_ = false;
};

}  // namespace

ForegroundRun run_in_foreground(const Command& command, bool wait_for_descendants,
                                const OnSample& on_sample) {
  return Supervisor(command, wait_for_descendants).run(on_sample);
}

int end_like(int wait_status) {
  if (WIFSIGNALED(wait_status)) {
    prctl(PR_SET_DUMPABLE, 0);  // Our core must not replace the program's.
    act_on_signal(WTERMSIG(wait_status));
  }
  return exit_code_of(wait_status);
}

}  // namespace allocswap
