#include "launcher/process/foreground.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>

#include "launcher/process/resource_meter.h"
#include "launcher/process/signal_relay.h"
#include "support/clock.h"

namespace allocswap {
namespace {

class Supervisor {
 public:
  Supervisor(const Command& command, bool wait_for_descendants)
      : wait_for_descendants_(wait_for_descendants) {
    if (wait_for_descendants) prctl(PR_SET_CHILD_SUBREAPER, 1);
    tree_.ignore(relay_.witness());
    run_.pid = start_child([&] {
      relay_.restore_for_program();
      execute(command);
    });
    // A reader must see the end of a pipe when the program closes it. Our own descriptors close on exec.
    close_descriptors_if([](int number) { return number != STDERR_FILENO && fcntl(number, F_GETFD) == 0; });
  }

  ForegroundRun run(
      const std::function<void(const std::vector<ProcessStatus>&, const MemoryUse&)>& on_sample) {
    const double started = now();
    for (double next_sample = started + 0.002; !is_over();) {
      if (const auto signal = relay_.next(next_sample - now())) handle(*signal);
      const double before = now();
      if (before < next_sample) continue;
      const double used = cpu_time();
      const std::vector<ProcessStatus> processes = tree_.descendants();
      const MemoryUse memory = measure(processes);
      meter_.add_sample(memory);
      on_sample(processes, memory);
      next_sample =
          before + std::max(50 * (cpu_time() - used), std::clamp((before - started) / 10, 0.004, 0.1));
    }
    run_.use = meter_.result(now() - started);
    return run_;
  }

 private:
  bool is_over() { return ended_ && (!wait_for_descendants_ || tree_.descendants().empty()); }

  // Walking page tables holds up the program's own mmap and brk. A lone process needs it only for the
  // share on huge pages, so there it waits until the process has grown by half, or the cost is 0.2%.
  MemoryUse measure(const std::vector<ProcessStatus>& processes) {
    if (processes.size() == 1 && now() < next_walk_ && processes[0].resident_bytes < 1.5 * walked_.resident)
      return {.resident = processes[0].resident_bytes};
    const double used = cpu_time();
    walked_ = measure_memory(processes);
    next_walk_ = now() + 500 * (cpu_time() - used);
    return walked_;
  }

  void handle(const signalfd_siginfo& signal) {
    const auto number = static_cast<int>(signal.ssi_signo);
    if (number == SIGCHLD && signal.ssi_code > 0) return reap();
    if (relay_.reached_the_group(signal) && !ended_) return;
    if (ended_) {
      for (const ProcessStatus& process : tree_.descendants()) {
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
      } else if (pid != relay_.witness()) {
        meter_.add_ended(usage);
        if (pid == run_.pid) run_.wait_status = status;
        ended_ = ended_ || pid == run_.pid;
      }
    }
  }

  // A shell sees a job stop only when we do. Whoever sends SIGSTOP to the program alone will
  // continue it alone too, and that would leave us stopped for good.
  void stop_with_program(int number) const {
    const auto program = read_process_status(run_.pid);
    if (number != SIGSTOP && program && program->state == 'T') act_on_signal(number);
  }

  bool wait_for_descendants_;
  SignalRelay relay_;
  ProcessTree tree_{getpid()};
  ResourceMeter meter_;
  MemoryUse walked_;
  double next_walk_ = 0;
  ForegroundRun run_;
  bool ended_ = false;
};

}  // namespace

ForegroundRun run_in_foreground(
    const Command& command, bool wait_for_descendants,
    const std::function<void(const std::vector<ProcessStatus>&, const MemoryUse&)>& on_sample) {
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
