// Prints the median microseconds that a fresh child spends in an exec of the given program. The exec fails on
// a bad argument once the kernel has opened the file, so little is left but what a preload adds.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>

int main(int argc, char** argv) {
  constexpr size_t kRounds = 2000;
  auto* times = static_cast<double*>(
      mmap(nullptr, kRounds * sizeof(double), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const std::array<char*, 2> arguments{reinterpret_cast<char*>(1), nullptr};
  for (size_t round = 0; argc == 2 && round < kRounds; ++round) {
    if (fork() == 0) {
      const auto started = std::chrono::steady_clock::now();
      execv(argv[1], arguments.data());
      times[round] =
          std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - started).count();
      _exit(0);
    }
    wait(nullptr);
  }
  std::nth_element(times, times + kRounds / 2, times + kRounds);
  std::printf("%.1f\n", times[kRounds / 2]);
}
