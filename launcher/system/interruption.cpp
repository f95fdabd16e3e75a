#include "launcher/system/interruption.h"

#include <csignal>

#include "launcher/system/signal_relay.h"
#include "support/clock.h"

namespace allocswap {
namespace {

volatile std::sig_atomic_t ending_signal = 0;
volatile std::sig_atomic_t pausing_signal = 0;

void note_signal(int number) {
  (number == SIGTSTP || number == SIGCONT ? pausing_signal : ending_signal) = number;
}

}  // namespace

void watch_for_interruptions() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGTSTP, SIGCONT}) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    if (number == SIGHUP && action.sa_handler == SIG_IGN) continue;  // Under nohup.
    action.sa_handler = note_signal;
    action.sa_flags = 0;
    sigaction(number, &action, nullptr);
  }
  std::signal(SIGCHLD, SIG_DFL);
  std::signal(SIGPIPE, SIG_IGN);
}

void throw_if_interrupted() {
  if (ending_signal != 0) throw Interrupted{ending_signal};
  if (pausing_signal != 0) throw Suspended{};
}

int interrupting_signal() { return ending_signal; }
void forget_interruption() { ending_signal = 0; }

double sit_out_suspension() {
  const double before = now();
  if (pausing_signal == SIGTSTP) act_on_signal(SIGTSTP);
  pausing_signal = 0;
  return now() - before;
}

}  // namespace allocswap
