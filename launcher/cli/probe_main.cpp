// The program that `allocswap backends --check` runs on each backend. It prints one share, from 0 to 1, for
// the experiment that its argument names. It asks only the kernel and glibc, never the allocator under test.
#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "processor/processor.h"

// Under its usual names, it speaks of the allocator in use.
extern "C" struct mallinfo glibc_mallinfo() asm("__libc_mallinfo");

namespace {

constexpr size_t kBurst = size_t{64} << 20;

double bytes_of(const std::string& field) {
  std::ifstream file("/proc/self/smaps_rollup");
  double kibibytes = 0;
  for (std::string word; file >> word && word != field;) {
  }
  file >> kibibytes;
  return kibibytes * 1024;
}

void* touched(void* block, size_t size) {
  std::memset(block, 1, size);
  asm volatile("" : : "r"(block) : "memory");
  return block;
}

std::vector<void*> burst_of(size_t size, size_t total = kBurst) {
  std::vector<void*> blocks(total / size);
  for (void*& block : blocks) block = touched(malloc(size), size);
  return blocks;
}

double share_served_by_glibc() {
  constexpr size_t kSize = 32 << 10;
  const int before = glibc_mallinfo().uordblks;
  for (void* block : {malloc(kSize), calloc(1, kSize), aligned_alloc(64, kSize), operator new(kSize)})
    touched(block, kSize);
  const size_t blocks = (glibc_mallinfo().uordblks - before) / kSize;
  return static_cast<double>(blocks) / 4;
}

// The lower share of the main thread's heap and a worker's.
double share_on_huge_pages() {
  double least = 1;
  const auto measure = [&] {
    const double huge = bytes_of("AnonHugePages:");
    const double all = bytes_of("Anonymous:");
    const std::vector<void*> blocks =
        burst_of(500, std::max(kBurst, 8 * allocswap::processor::huge_page_size()));
    least = std::min(least, (bytes_of("AnonHugePages:") - huge) / (bytes_of("Anonymous:") - all));
  };
  measure();
  std::thread(measure).join();
  return least;
}

// Frees a burst of each size, but for one block that pins the top of the heap, and waits for the memory to
// go. With `keeps_working`, it goes on allocating a little, as allocators look at their timers only when
// called.
double share_still_held(std::initializer_list<size_t> sizes, int milliseconds, bool keeps_working) {
  const double before = bytes_of("Anonymous:");
  std::vector<std::vector<void*>> bursts;
  for (const size_t size : sizes) bursts.push_back(burst_of(size));
  const double taken = bytes_of("Anonymous:") - before;
  bursts.front().pop_back();
  for (const std::vector<void*>& blocks : bursts) std::for_each(blocks.begin(), blocks.end(), free);
  const auto held = [&] { return std::clamp((bytes_of("Anonymous:") - before) / taken, 0.0, 1.0); };
  for (int waited = 0; waited < milliseconds && held() > 0.1; waited += 50) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    for (size_t size = 16; keeps_working && size <= kBurst / 16; size *= 2) free(touched(malloc(size), 16));
  }
  return held();
}

}  // namespace

int main(int argc, char** argv) {
  const std::string experiment = argc > 1 ? argv[1] : "";
  if (experiment == "start") return touched(malloc(1), 1) == nullptr ? 1 : 0;
  const double share = experiment == "malloc" ? share_served_by_glibc()
                       : experiment == "thp"  ? share_on_huge_pages()
                       : experiment == "keep" ? share_still_held({100'000, kBurst / 4}, 1200, true)
                       : experiment == "lean" ? share_still_held({100'000}, 0, false)
                                              : share_still_held({20'000}, 2000, false);
  std::printf("%.3f\n", share);
}
