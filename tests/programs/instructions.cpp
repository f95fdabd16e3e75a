// Prints how many instructions a pair of calls takes, by stepping through a child. The figure includes a
// constant for the marks around them, so only differences mean anything.
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <new>

#include "check.h"

namespace {

long steps_to_next_mark(pid_t child) {
  for (long steps = 0;; ++steps) {
    int status = 0;
    EXPECT(ptrace(PTRACE_SINGLESTEP, child, nullptr, nullptr) == 0 && waitpid(child, &status, 0) == child);
    EXPECT(WIFSTOPPED(status));
    if (WSTOPSIG(status) == SIGUSR1) return steps;
  }
}

// The fewest of several rounds, since an allocator now and then takes a slow path.
void print_steps(void (*calls)()) {
  const pid_t child = fork();
  if (child == 0) {
    for (int round = 0; round < 1000; ++round) calls();
    EXPECT(ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) == 0);
    for (const pid_t self = getpid();; calls()) kill(self, SIGUSR1);
  }
  EXPECT(waitpid(child, nullptr, 0) == child);
  long fewest = INT32_MAX;
  for (int round = 0; round < 5; ++round) fewest = std::min(fewest, steps_to_next_mark(child));
  EXPECT(kill(child, SIGKILL) == 0 && waitpid(child, nullptr, 0) == child);
  std::printf("%ld\n", fewest);
}

void plain() { free(opaque(malloc(opaque(40)))); }
void resized() { free(opaque(realloc(opaque(realloc(opaque<void*>(nullptr), 36)), 40))); }
// The loader binds these at their first call.
void object() { operator delete(opaque(operator new(opaque(40)))); }
// And these before any constructor.
void array_by_pointers() {
  opaque<void (*)(void*)>(operator delete[])(opaque<void* (*)(size_t)>(operator new[])(40));
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {{"malloc", [] { print_steps(plain); }},
                       {"realloc", [] { print_steps(resized); }},
                       {"new", [] { print_steps(object); }},
                       {"new-array", [] { print_steps(array_by_pointers); }}});
}
