// Signals that reach a comparison. Their handlers only take note, and the waiting code throws.
#pragma once

namespace allocswap {

struct Interrupted {
  int signal;
};
// We were stopped, or asked to stop, so the times of the runs in progress are wrong.
struct Suspended {};

void watch_for_interruptions();
void throw_if_interrupted();
// 0 if there has been none.
int interrupting_signal();
// So that --cleanup can run. Another signal interrupts that too.
void forget_interruption();
// After the runs have been ended: stops this process if that was asked for. Returns the seconds lost.
double sit_out_suspension();

}  // namespace allocswap
