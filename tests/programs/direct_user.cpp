// Prints what the library computes, and whether any of its own memory is both writable and executable.
#include <sys/prctl.h>
#include <sys/wait.h>

#include <fstream>
#include <string>

#include "check.h"

extern "C" {
int library_sum(int value);
int spin(int turns, bool calls);
int versioned();
int versioned_as_of_old();
asm(".symver versioned_as_of_old, versioned@V1");
extern int (*volatile hook)();

int replaced() { return 4000; }
}

int main(int argc, char** argv) {
  constexpr int kDenyWriteExecute = 65;  // PR_SET_MDWE, from Linux 6.3.
  if (argc > 1) return prctl(kDenyWriteExecute, 1, 0, 0, 0) == 0 ? execvp(argv[1], argv + 1) : 77;
  if (const char* how = std::getenv("SPIN")) spin(100'000'000, how == std::string("calls"));
  hook = [] { return 600'000; };
  const bool is_parent = fork() != 0;
  EXPECT(versioned() == 20 && versioned_as_of_old() == 10);
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) EXPECT(line.find(" rwx") == std::string::npos);
  if (is_parent) wait(nullptr);
  std::printf("%d\n", library_sum(opaque(0x71)));
}
