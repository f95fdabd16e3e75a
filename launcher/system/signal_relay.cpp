#include "launcher/system/signal_relay.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <array>
#include <cmath>

#include "launcher/system/spawn.h"
#include "support/error.h"

namespace allocswap {
namespace {

sigset_t only(int number) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, number);
  return set;
}

// A service manager signals its main process first, and then the others one by one.
void serve_as_witness(int channel, pid_t launchers_parent) {
  prctl(PR_SET_NAME, "signal-witness");  // So that "pkill allocswap" does not look like a group signal.
  dup2(channel, STDIN_FILENO);
  close_range(STDOUT_FILENO, ~0U, 0);
  for (signalfd_siginfo asked{}; read(STDIN_FILENO, &asked, sizeof asked) == sizeof asked;) {
    const sigset_t wanted = only(static_cast<int>(asked.ssi_signo));
    const bool may_follow =
        asked.ssi_signo == SIGTERM || asked.ssi_signo == SIGINT || asked.ssi_signo == SIGQUIT;
    const timespec patience{
        0, may_follow && static_cast<pid_t>(asked.ssi_pid) == launchers_parent ? 50'000'000 : 0};
    siginfo_t held{};
    const bool seen =
        sigtimedwait(&wanted, &held, &patience) > 0 && held.si_pid == static_cast<pid_t>(asked.ssi_pid);
    write_all(STDIN_FILENO, seen ? "y" : "n");
  }
}

}  // namespace

Witness::Witness(Place place) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    fail_with_errno("cannot watch for signals");
  channel_ = adopt(ends[0]);
  const Descriptor far_end = adopt(ends[1]);
  pid_ = start_child([&, parent = getppid()] { serve_as_witness(far_end.get(), parent); });
  if (place == kApart) setpgid(pid_, pid_);
}

Witness::~Witness() {
  kill(pid_, SIGKILL);
  wait_for(pid_);
}

// The kernel signals a group's newest member first, so the witness has it by the time that we do.
bool Witness::has_had(const signalfd_siginfo& signal) const {
  pollfd answered{channel_.get(), POLLIN, 0};
  char answer = 'n';
  return send(channel_.get(), &signal, sizeof signal, MSG_NOSIGNAL) > 0 && poll(&answered, 1, 1000) > 0 &&
         read(channel_.get(), &answer, 1) == 1 && answer == 'y';
}

SignalRelay::SignalRelay() : original_child_action_(std::signal(SIGCHLD, SIG_DFL)) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &original_mask_);
  signals_ = adopt(signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signals_) fail_with_errno("cannot watch for signals");
  witness_.emplace(Witness::kInOurGroup);
}

void SignalRelay::restore_for_program() const {
  std::signal(SIGCHLD, original_child_action_);
  sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
}

std::optional<signalfd_siginfo> SignalRelay::next(double seconds) const {
  pollfd readable{signals_.get(), POLLIN, 0};
  poll(&readable, 1, static_cast<int>(std::ceil(std::max(seconds, 0.0) * 1000)));
  signalfd_siginfo signal{};
  if (read(signals_.get(), &signal, sizeof signal) != sizeof signal) return std::nullopt;
  return signal;
}

void heed_signals() {
  sigset_t wanted;
  sigemptyset(&wanted);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP}) sigaddset(&wanted, number);
  for (const timespec no_wait{}; sigtimedwait(&wanted, nullptr, &no_wait) > 0;) {
  }
  sigprocmask(SIG_UNBLOCK, &wanted, nullptr);
}

void act_on_signal(int number) {
  const sighandler_t earlier_action = std::signal(number, SIG_DFL);
  const sigset_t wanted = only(number);
  sigset_t earlier_mask;
  kill(getpid(), number);
  sigprocmask(SIG_UNBLOCK, &wanted, &earlier_mask);
  sigprocmask(SIG_SETMASK, &earlier_mask, nullptr);
  if (earlier_action != SIG_ERR) std::signal(number, earlier_action);
}

}  // namespace allocswap
