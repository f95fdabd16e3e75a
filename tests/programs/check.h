// For the small programs that the tests run under allocswap.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

#define EXPECT(condition) expect(condition, #condition, __LINE__)

inline void expect(bool holds, const char* text, int line) {
  if (holds) return;
  std::fprintf(stderr, "line %d: expected %s\n", line, text);
  _exit(1);
}

// Hides a value from the optimiser, which would otherwise drop or merge allocations.
template <typename T>
[[gnu::always_inline]] inline T opaque(T value) {
  asm volatile("" : "+r"(value) : : "memory");
  return value;
}

struct Scenario {
  const char* name;
  void (*run)();
};

// Runs the scenario that the first argument names. With none, lists them.
inline int run_scenario(int argc, char** argv, std::initializer_list<Scenario> scenarios) {
  for (const Scenario& scenario : scenarios) {
    if (argc < 2) std::puts(scenario.name);
    if (argc < 2 || std::strcmp(argv[1], scenario.name) != 0) continue;
    alarm(150);  // A hang is a failure too.
    scenario.run();
    return 0;
  }
  return argc < 2 ? 0 : 2;
}
