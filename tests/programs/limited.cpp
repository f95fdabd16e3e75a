// Limits its own memory, allocates from 65,536 call stacks, and prints how many more KiB of that limit are in
// use afterwards. It keeps no block.
#include <sys/mman.h>
#include <sys/resource.h>

#include <array>

#include "check.h"

namespace {

template <int Side>
[[gnu::noinline]] void descend(unsigned turns, int depth) {
  if (depth == 0) return free(opaque(malloc(32 + Side)));
  turns % 2 == 0 ? descend<0>(turns / 2, depth - 1) : descend<1>(turns / 2, depth - 1);
  opaque(depth);
}

long kib_of(const char* field) {
  std::array<char, 8192> text{};
  std::FILE* status = std::fopen("/proc/self/status", "r");
  EXPECT(std::fread(text.data(), 1, text.size() - 1, status) > 0);
  std::fclose(status);
  return std::atol(std::strstr(text.data(), field) + std::strlen(field));
}

void print_growth_of(const char* field) {
  const long before = kib_of(field);
  for (unsigned turns = 0; turns < 1 << 16; ++turns) descend<0>(turns, 16);
  std::printf("%ld\n", kib_of(field) - before);
}

void limit_address_space() {
  const rlimit limit{64 << 20, 64 << 20};
  EXPECT(setrlimit(RLIMIT_AS, &limit) == 0);
  print_growth_of("VmPeak:");
}

void lock_memory() {
  EXPECT(mlockall(MCL_FUTURE) == 0);
  print_growth_of("VmLck:");
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {{"address-space", limit_address_space},
                       {"limited-already", [] { print_growth_of("VmPeak:"); }},
                       {"locked", lock_memory}});
}
