// Heaps for +prefault to follow.
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <filesystem>
#include <fstream>
#include <vector>

#include "waiting.h"

namespace {

constexpr size_t kMiB = size_t{1} << 20;

rusage usage_of(int who) {
  rusage usage{};
  getrusage(who, &usage);
  return usage;
}

void grow(size_t mebibytes) {
  std::vector<char*> blocks;
  blocks.reserve(mebibytes * kMiB / 4096);
  while (blocks.size() < blocks.capacity()) {
    blocks.push_back(static_cast<char*>(std::memset(malloc(4096), 7, 4096)));
    if (blocks.size() % 512 == 0) await_helper(2);
  }
  for (const char* block : blocks) EXPECT(block[0] == 7 && block[4095] == 7);
}

long faults_of_others() { return usage_of(RUSAGE_SELF).ru_minflt - usage_of(RUSAGE_THREAD).ru_minflt; }

// Prints the huge pages that were faulted in for it, and its peak in MiB.
void print_help(size_t mebibytes) {
  await_helper(1);
  const long before = faults_of_others();
  grow(mebibytes);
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
    await_helper(2);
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
  await_helper(2);
  std::vector<unsigned char> states(kSize / getpagesize());
  EXPECT(mincore(bytes, kSize, states.data()) == 0);
  for (size_t page = states.size() / 8; page < states.size(); ++page) EXPECT((states[page] & 1) == 0);
}

// It ends once the helper has begun a nap of half a second.
void await_long_naps() {
  grow(100);
  for (timespec nap{}; nap.tv_nsec < 500'000'000; usleep(10'000)) {
    for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
      long number = 0;
      uintptr_t argument = 0;
      std::ifstream call(thread.path() / "syscall");
      if (call >> number >> std::hex >> argument >> argument >> argument >> argument && number == SYS_futex &&
          argument != 0)
        nap = *reinterpret_cast<const timespec*>(argument);
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {{"large", [] { print_help(200); }},
                       {"small", [] { print_help(6); }},
                       {"in-child", in_child},
                       {"half-used", leave_ranges},
                       {"own-mapping", map_its_own},
                       {"idle", await_long_naps}});
}
