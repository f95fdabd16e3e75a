// Allocations under frames that are hard to walk through. Each has a function of its own name.
#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/time.h>

#include <array>
#include <atomic>
#include <csignal>
#include <vector>

#include "check.h"
#include "machine_code.h"

using Callback = void (*)();

#ifdef CALL_FROM_ODD_FRAME
extern "C" void hand_written(Callback callback);
asm(".text; .globl hand_written; .type hand_written, %function\n"
    "hand_written: .cfi_startproc\n" CALL_FROM_ODD_FRAME
    ".cfi_endproc; .size hand_written, . - hand_written");
#else
[[gnu::noinline]] void hand_written(Callback callback) { callback(); }
#endif

namespace {

std::atomic<bool> has_rung;

[[gnu::noinline]] void under_assembly() { opaque(malloc(101)); }
[[gnu::noinline]] void under_two_of_them() { opaque(malloc(102)); }
[[gnu::noinline]] void under_realigned() { opaque(malloc(103)); }
[[gnu::noinline]] void under_vast() { opaque(malloc(104)); }
[[gnu::noinline]] void under_signal(int /*number*/) { opaque(malloc(105)), has_rung = true; }
[[gnu::noinline]] void under_signal_and_assembly() { opaque(malloc(106)); }

[[gnu::noinline]] void realigned(size_t size) {
  alignas(256) std::array<char, 256> fixed;
  opaque(fixed.data()), opaque(alloca(size));
  under_realigned();
}

[[gnu::noinline]] void vast() {
  std::array<char, 1 << 20> buffer;
  opaque(buffer.data());
  under_vast();
}

// It calls nothing, so on Arm its return address stays in a register.
[[gnu::noinline]] void spin() {
  while (!has_rung) {
  }
  has_rung = false;
}

void interrupt_spin(void (*handler)(int)) {
  std::signal(SIGVTALRM, handler);
  const itimerval soon{{}, {0, 20'000}};
  setitimer(ITIMER_VIRTUAL, &soon, nullptr);
  spin();
}

[[gnu::noinline]] void all() {
  hand_written(under_assembly);
  hand_written([] { hand_written(under_two_of_them); });
  realigned(opaque(100));
  vast();
  interrupt_spin(under_signal);
  interrupt_spin([](int) { hand_written(under_signal_and_assembly), has_rung = true; });
}

// It prints the first free descriptor, before and after libunwind has had work.
void unnoticed() {
  const int before = dup(0);
  close(before);
  all();
  std::printf("%d %d\n", before, dup(0));
  for (const char* name : {"libunwind.so.8", "liblzma.so.5"})
    EXPECT(dlopen(name, RTLD_NOW | RTLD_NOLOAD) == nullptr);
  try {
    hand_written([] { throw std::vector<char>(107); });
  } catch (const std::vector<char>&) {
    return;
  }
  std::abort();
}

}  // namespace

int main(int argc, char** argv) { return run_scenario(argc, argv, {{"all", all}, {"unnoticed", unnoticed}}); }
