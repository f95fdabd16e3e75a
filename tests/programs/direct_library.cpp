// A library that reaches its own functions through the PLT or the GOT, as packaged ones do.
#include <stdexcept>

extern "C" {

int defined_nowhere();

int tiny(int value) { return value & 15; }
int replaced() { return 1; }
void thrower() { throw std::runtime_error("thrown"); }
int tail_calls(int value) { return tiny(value); }

int old_version() { return 10; }
int new_version() { return 20; }
asm(".symver old_version, versioned@V1");
asm(".symver new_version, versioned@@V2");

static int chosen() { return 300; }
[[gnu::visibility("hidden")]] int (*choose())() { return chosen; }
[[gnu::ifunc("choose")]] int indirect();

int (*volatile hook)() = replaced;

// A stop lands where the processor waits. So the calls have no other work beside them, and come from several
// places, as one of them may be hidden by how the code is aligned.
int spin(int turns, bool calls) {
  volatile int sum = 0;
  if (calls) {
    for (int turn = 0; turn < turns; turn += 4) tiny(tail_calls(tiny(tail_calls(turn))));
  } else {
    for (int turn = 0; turn < turns; ++turn) sum = sum ^ turn;
  }
  return sum;
}

int library_sum(int value) {
#ifdef LAZY
  if (value < 0) return defined_nowhere();
#endif
  int sum = tiny(value) + tail_calls(value + 1) + replaced() + indirect() + hook();
  try {
    thrower();
  } catch (const std::runtime_error&) {
    sum += 50'000;
  }
  return sum;
}
}
