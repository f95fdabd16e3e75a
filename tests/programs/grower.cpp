// Heaps for +prefault to follow.
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <vector>

#include "check.h"

namespace {

constexpr size_t kMiB = size_t{1} << 20;

rusage usage_of(int who) {
  rusage usage{};
  getrusage(who, &usage);
  return usage;
}

// The pauses let the helper keep up on a busy machine.
void grow(size_t mebibytes) {
  std::vector<char*> blocks;
  blocks.reserve(mebibytes * kMiB / 4096);
  while (blocks.size() < blocks.capacity()) {
    blocks.push_back(static_cast<char*>(std::memset(malloc(4096), 7, 4096)));
    if (blocks.size() % 512 == 0) usleep(10'000);
  }
  for (const char* block : blocks) EXPECT(block[0] == 7 && block[4095] == 7);
}

long faults_of_others() { return usage_of(RUSAGE_SELF).ru_minflt - usage_of(RUSAGE_THREAD).ru_minflt; }

// Prints the huge pages that were faulted in for it, and its peak in MiB.
void print_help(size_t mebibytes) {
  grow(1);
  usleep(100'000);
  const long before = faults_of_others();
  grow(mebibytes);
  usleep(100'000);
  std::printf("[%ld, %ld]\n", faults_of_others() - before, usage_of(RUSAGE_SELF).ru_maxrss / 1024);
}

void in_child() {
  if (fork() == 0) return print_help(200);
  wait(nullptr);
}

// It touches only the first half of each block.
void leave_ranges() {
  for (int block = 0; block < 20; ++block) {
    auto* bytes = opaque(static_cast<char*>(malloc(80 * kMiB)));
    for (size_t at = 0; at < 40 * kMiB; at += kMiB) bytes[at] = 1;
    usleep(30'000);
  }
  print_help(1);
}

// The program's own huge pages are none of our business.
void map_its_own() {
  grow(100);
  constexpr size_t kSize = 64 * kMiB;
  auto* bytes =
      static_cast<char*>(mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  EXPECT(madvise(bytes, kSize, MADV_HUGEPAGE) == 0);
  opaque(std::memset(bytes, 1, 4 * kMiB));
  usleep(200'000);
  std::vector<unsigned char> states(kSize / getpagesize());
  EXPECT(mincore(bytes, kSize, states.data()) == 0);
  for (size_t page = states.size() / 8; page < states.size(); ++page) EXPECT((states[page] & 1) == 0);
}

// Prints how often the helper wakes in a second, once the heap has stood still for two.
void print_idle_wakes() {
  grow(100);
  const auto wakes = [] { return usage_of(RUSAGE_SELF).ru_nvcsw - usage_of(RUSAGE_THREAD).ru_nvcsw; };
  sleep(2);
  const long before = wakes();
  sleep(1);
  std::printf("%ld\n", wakes() - before);
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {{"large", [] { print_help(200); }},
                       {"small", [] { print_help(6); }},
                       {"in-child", in_child},
                       {"half-used", leave_ranges},
                       {"own-mapping", map_its_own},
                       {"idle", print_idle_wakes}});
}
