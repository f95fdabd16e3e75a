// Usage: stress SECONDS. 64 threads allocate, free each other's blocks, fork and load plugins.
// Nothing else here calls memalign or new[], so the counts that it prints must match exactly.
#include <dlfcn.h>
#include <malloc.h>
#include <sys/wait.h>

#include <array>
#include <atomic>
#include <chrono>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

#include "check.h"

namespace {

constexpr int kCallsInChild = 50;
std::array<std::atomic<void*>, 1024> aligned_blocks;
std::array<std::atomic<char*>, 1024> arrays;
std::atomic<long> pairs{0};
std::mutex loader;  // glibc itself cannot fork while another thread is in dlopen.

void exchange_blocks(std::minstd_rand& random) {
  free(aligned_blocks[random() % aligned_blocks.size()].exchange(memalign(32, 1 + random() % 2000)));
  delete[] arrays[random() % arrays.size()].exchange(new char[1 + random() % 500]);
}

void fork_a_child(std::minstd_rand& random) {
  std::unique_lock lock(loader);
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    for (int call = 0; call < kCallsInChild; ++call) exchange_blocks(random);
    _exit(0);
  }
  lock.unlock();
  int status = -1;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
  pairs += kCallsInChild;
}

void use_a_plugin(const char* name) {
  const std::lock_guard lock(loader);
  void* plugin = dlopen(name, RTLD_NOW);
  EXPECT(plugin != nullptr);
  free(reinterpret_cast<void* (*)()>(dlsym(plugin, "plugin_entry"))());
  dlclose(plugin);
}

}  // namespace

int main(int argc, char** argv) {
  using Clock = std::chrono::steady_clock;
  const auto end = Clock::now() + std::chrono::duration<double>(argc > 1 ? std::strtod(argv[1], nullptr) : 1);
  std::vector<std::jthread> threads(64);
  for (size_t index = 0; index < threads.size(); ++index) {
    threads[index] = std::jthread([=] {
      for (std::minstd_rand random(index + 1); Clock::now() < end; pairs += 2000) {
        for (int call = 0; call < 2000; ++call) exchange_blocks(random);
        if (random() % 50 == 0) fork_a_child(random);
        if (random() % 10 == 0) use_a_plugin(random() % 2 == 0 ? "libplugin_a.so" : "libplugin_b.so");
      }
    });
  }
  threads.clear();
  std::printf("%ld\n", pairs.load());
}
