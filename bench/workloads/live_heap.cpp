// Usage: live_heap GIB. Holds that much, and prints the least nanoseconds that a malloc and a free take.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>

int main(int argc, char** argv) {
  constexpr size_t kHeldSize = 40'000;  // Mostly untouched, so that the heap need not fit in memory.
  constexpr int kPairs = 1'000'000;
  void* volatile held = nullptr;
  for (auto left = static_cast<long>((argc > 1 ? std::strtod(argv[1], nullptr) : 1) * (1 << 30) / kHeldSize);
       left > 0; --left) {
    held = std::malloc(kHeldSize);
  }
  std::array<void* volatile, 4096> ring{held};
  double least = 1e9;
  for (int trial = 0; trial < 60; ++trial) {
    const auto start = std::chrono::steady_clock::now();
    for (int pair = 0; pair < kPairs; ++pair) {
      std::free(ring[pair % ring.size()]);
      ring[pair % ring.size()] = std::malloc(16 + pair % 256);
    }
    least = std::min(
        least,
        std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / kPairs);
  }
  std::printf("%.2f\n", least);
}
