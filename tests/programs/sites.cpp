// Call sites whose figures are known.
#include <sys/wait.h>

#include <csignal>
#include <thread>
#include <vector>

#include "check.h"

namespace shop {

constexpr size_t kMiB = size_t{1} << 20;

[[gnu::noinline]] void* xmalloc(size_t size) { return opaque(malloc(size)); }
[[gnu::noinline]] void tiny_temporaries(long count) {
  for (long index = 0; index < count; ++index) free(xmalloc(8));
}
[[gnu::noinline]] void wide_temporaries(long count) {
  for (long index = 0; index < count; ++index) free(xmalloc(4000));
}
[[gnu::noinline]] void leak() {
  for (int index = 0; index < 10; ++index) opaque(malloc(1000));
}
[[gnu::noinline]] void* build_peak() { return opaque(malloc(40 * kMiB)); }
[[gnu::noinline]] void* after_peak() { return opaque(malloc(kMiB)); }
[[gnu::noinline]] void* for_other_thread() { return opaque(malloc(300)); }
[[gnu::always_inline]] inline void* inlined_helper() { return opaque(malloc(123)); }
[[gnu::noinline]] void calls_inlined() { free(inlined_helper()); }

template <typename Item>
[[gnu::noinline]] void fill_vector() {
  opaque(std::vector<Item>(50).data());
}

[[gnu::noinline]] void append_slowly() {
  void* buffer = nullptr;
  for (size_t size = 16; size < 64'000; size += 16) buffer = opaque(realloc(buffer, size));
  free(buffer);
}

[[gnu::noinline]] void map_frames() {
  for (int index = 0; index < 10; ++index) free(opaque(std::memset(malloc(40 * kMiB), 1, 40 * kMiB)));
}

[[gnu::noinline]] void burst_then_idle() {
  std::vector<void*> blocks(20'000);
  for (void*& block : blocks) block = std::memset(malloc(5000), 1, 5000);
  blocks.pop_back();
  for (void* block : blocks) free(block);
  usleep(1'500'000);
}

[[gnu::noinline]] void raises_signal() {
  std::signal(SIGUSR1, [](int) { opaque(malloc(55)); });
  opaque(raise(SIGUSR1));
}

void known() {
  tiny_temporaries(500);
  leak();
  free(build_peak());
  free(after_peak());
  std::thread(free, for_other_thread()).join();
  calls_inlined();
  fill_vector<std::vector<long>>();
  raises_signal();
}

[[gnu::noinline]] void left_twin() { tiny_temporaries(opaque(1)); }
[[gnu::noinline]] void right_twin() { tiny_temporaries(opaque(2)); }

// Two paths to one call, with the same stack pointer.
void twins() {
  for (int round = 0; round < 10'000; ++round) {
    left_twin();
    right_twin();
  }
}

void mixed() {
  for (int round = 0; round < 30'000; ++round) {
    tiny_temporaries(opaque(89));
    wide_temporaries(opaque(11));
  }
}

void forks() {
  leak();
  if (fork() == 0) {
    tiny_temporaries(opaque(70));
    raise(SIGKILL);
  }
  wait(nullptr);
  std::abort();
}

}  // namespace shop

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {
                          {"known", shop::known},
                          {"twins", shop::twins},
                          {"mixed", shop::mixed},
                          {"forks", shop::forks},
                          {"wasteful",
                           [] {
                             shop::append_slowly();
                             shop::map_frames();
                             shop::tiny_temporaries(200'000);
                             shop::burst_then_idle();
                           }},
                          {"forever",
                           [] {
                             for (;; usleep(1000)) shop::tiny_temporaries(100);
                           }},
                      });
}
