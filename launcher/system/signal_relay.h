#pragma once

#include <sys/signalfd.h>
#include <sys/types.h>

#include <csignal>
#include <optional>

#include "support/file.h"

namespace allocswap {

// A child that only collects signals, so that we can tell who else was sent one.
class Witness {
 public:
  enum Place { kInOurGroup, kApart };

  // Signals must be blocked.
  explicit Witness(Place place);
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;
  ~Witness();

  [[nodiscard]] bool has_had(const signalfd_siginfo& signal) const;

 private:
  Descriptor channel_;
  pid_t pid_ = 0;
};

// Takes every signal, and tells which the program has not had too.
//
// The program shares our process group, so a signal to the group (Ctrl-C, kill -- -PGID) reaches it
// by itself, and forwarding would deliver it twice. The kernel does not say how a signal was
// addressed. So a witness process sits in the group: if it has the signal too, the group had it.
//
// Signals stay blocked afterwards: a late Ctrl-C must not cost the figures, nor a closed stderr the exit
// status.
class SignalRelay {
 public:
  SignalRelay();

  // In the child: back to the mask and the dispositions that we were started with.
  void restore_for_program() const;
  // Waits up to `seconds`.
  [[nodiscard]] std::optional<signalfd_siginfo> next(double seconds) const;
  [[nodiscard]] bool reached_the_group(const signalfd_siginfo& signal) const {
    return witness_->has_had(signal);
  }

 private:
  sigset_t original_mask_{};
  sighandler_t original_child_action_;
  Descriptor signals_;
  std::optional<Witness> witness_;
};

// Once the program has ended and its figures are safe, the signals that end or stop a job work again. Those
// that came before were meant for the program.
void heed_signals();

// Takes the default action of the signal now, whatever its mask and disposition.
void act_on_signal(int number);

}  // namespace allocswap
