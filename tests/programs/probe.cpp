// Reports from inside a process what its allocator does.
#include <dlfcn.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <fstream>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "waiting.h"

// Under its usual names, it speaks of the allocator in use.
extern "C" struct mallinfo glibc_mallinfo() asm("__libc_mallinfo");

namespace {

constexpr size_t kMiB = size_t{1} << 20;

long kib_in(const char* path, const std::string& field) {
  std::ifstream file(path);
  long value = 0;
  for (std::string word; file >> word && word != field;) {
  }
  file >> value;
  return value;
}

template <typename Function>
Function* api(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

// Asks each allocator that is loaded whether the block is its own.
const char* owner_of(void* (*allocate)()) {
  const auto jemalloc_total = [] {
    uint64_t total = 0;
    size_t size = sizeof total;
    auto* control = api<int(const char*, void*, size_t*, void*, size_t)>("mallctl");
    if (control != nullptr) control("thread.allocated", &total, &size, nullptr, 0);
    return total;
  };
  const uint64_t jemalloc_before = jemalloc_total();
  const int glibc_before = glibc_mallinfo().uordblks;
  void* block = opaque(allocate());
  if (glibc_mallinfo().uordblks >= glibc_before + 5000) return "glibc";
  if (jemalloc_total() >= jemalloc_before + 5000) return "jemalloc";
  if (auto* owns = api<bool(void*)>("mi_is_in_heap_region"); owns != nullptr && owns(block))
    return "mimalloc";
  if (auto* owns = api<int(void*)>("MallocExtension_GetOwnership"); owns != nullptr && owns(block) == 1)
    return "tcmalloc";
  if (auto* size = api<size_t(void*)>("scalable_msize"); size != nullptr && size(block) >= 5000)
    return "tbbmalloc";
  return "unknown";
}

void print_owner() {
  const std::string owner = owner_of([] { return malloc(5000); });
  EXPECT(owner == owner_of([] { return operator new(5000); }));
  EXPECT(owner == owner_of([] { return pvalloc(5000); }));
  EXPECT(owner == owner_of([] { return aligned_alloc(64, 5056); }));
  std::puts(owner.c_str());
}

std::vector<void*> fill(size_t bytes, size_t each) {
  std::vector<void*> blocks(bytes / each);
  for (void*& block : blocks) block = opaque(std::memset(malloc(each), 1, each));
  return blocks;
}

void hold(void* start, size_t size) {
  opaque(std::memset(start, 1, size));
  await_look();
}

// It starts where one of glibc's thread heaps could, as one large mapping in 32 does by chance.
void hold_own_heap() {
  constexpr size_t kSize = 200 * kMiB, kAlignment = 64 * kMiB;
  size_t room = kSize + kAlignment;
  void* const mapped = mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  void* start = mapped;
  std::align(kAlignment, kSize, start, room);
  munmap(mapped, kSize + kAlignment - room);
  hold(start, kSize);
}

// Each thread in turn fills and frees its arena, so far more is resident than was ever live.
void leave_arenas_full() {
  std::vector<std::jthread> threads(6);
  for (std::jthread& thread : threads) {
    std::atomic<bool> done = false;
    thread = std::jthread([&](const std::stop_token& stop) {
      const std::vector<void*> blocks = fill(20 * kMiB, 1000);
      std::for_each(blocks.begin(), blocks.end() - 1, free);
      for (done = true; !stop.stop_requested();) usleep(10'000);
    });
    while (!done) usleep(1000);
  }
  await_look();
}

// The percentage of a new heap that is on huge pages, on the main thread and then on another.
void print_huge_shares() {
  const auto measure = [] {
    const long before = kib_in("/proc/self/smaps_rollup", "AnonHugePages:");
    const long mebibytes = getpagesize() == 4096 ? 64 : 256;
    fill(mebibytes * kMiB, 500);
    std::printf("%ld\n",
                (kib_in("/proc/self/smaps_rollup", "AnonHugePages:") - before) * 100 / (mebibytes * 1024));
  };
  measure();
  std::thread(measure).join();
  await_look();
}

// Leaves a few blocks live all through a freed heap of 200 MiB.
void leave_holes() {
  const std::vector<void*> blocks = fill(200 * kMiB, 20'000);
  for (size_t index = 0; index < blocks.size(); ++index) {
    if (index % 500 != 0 && index + 1 != blocks.size()) free(blocks[index]);
  }
}

void print_resident_mib() { std::printf("%ld\n", kib_in("/proc/self/status", "RssAnon:") / 1024); }

void idle_after_burst() {
  leave_holes();
  await_helper(4);
  print_resident_mib();
}

void in_child(void (*body)()) {
  if (fork() == 0) {
    body();
    std::exit(0);
  }
  wait(nullptr);
}

void print_faults_of_reuse() {
  rusage before{};
  for (int round = 0; round < 12; ++round) {
    if (round == 4) getrusage(RUSAGE_SELF, &before);
    for (void* block : fill(96 * kMiB, 48 * kMiB)) free(block);
  }
  rusage after{};
  getrusage(RUSAGE_SELF, &after);
  std::printf("%ld\n", after.ru_minflt - before.ru_minflt);
}

// Exits with the number of SIGUSR1s that arrive within half a second of the first.
void count_signals() {
  static volatile sig_atomic_t count = 0;
  std::signal(SIGUSR1, [](int) { count = count + 1; });
  std::ofstream("ready") << getpid();
  while (count == 0) {
  }
  for (int nap = 0; nap < 10; ++nap) usleep(50'000);
  _exit(count);
}

void spin() {
  const long steps = std::getenv("TEST_EMULATED") != nullptr ? 60'000'000 : 300'000'000;
  for (long step = 0; step < steps; ++step) opaque(step);
}

void work_for(std::chrono::milliseconds length) {
  for (const auto end = std::chrono::steady_clock::now() + length; std::chrono::steady_clock::now() < end;)
    free(opaque(malloc(100)));
}

void start_slowly_then_watch_clock() {
  while (std::clock() < CLOCKS_PER_SEC / 5) {
  }
  work_for(std::chrono::milliseconds(600));
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(
      argc, argv,
      {
          {"owner", print_owner},
          {"huge", print_huge_shares},
          {"thp-disabled", [] { std::printf("%d\n", prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0)); }},
          {"idle", idle_after_burst},
          {"idle-child", [] { in_child(idle_after_burst); }},
          {"malloc-trim",
           [] {
             leave_holes();
             malloc_trim(0);
             print_resident_mib();
           }},
          {"reuse", print_faults_of_reuse},
          {"main-exits",
           [] {
             std::thread([main_thread = pthread_self()] {
               pthread_join(main_thread, nullptr);
               std::puts("worker done");
             }).detach();
             pthread_exit(nullptr);
           }},
          {"tiny-blocks",
           [] {
             for (void* block : fill(800, 8)) EXPECT(reinterpret_cast<uintptr_t>(block) % 16 == 0);
           }},
          {"odd-alignment",
           [] {
             std::puts(opaque(aligned_alloc(opaque(24), 48)) != nullptr ? "rounded" : std::strerror(errno));
           }},
          {"own-heap", hold_own_heap},
          {"large-block", [] { hold(malloc(200 * kMiB), 200 * kMiB); }},
          {"idle-arenas", leave_arenas_full},
          {"signals", count_signals},
          {"spin", spin},
          {"until-the-clock", [] { work_for(std::chrono::milliseconds(300)); }},
          {"late-clock", start_slowly_then_watch_clock},
          {"shared",
           [] {
             fill(100 * kMiB, 4000);
             for (int copy = 0; copy < 3; ++copy) {
               if (fork() == 0) prctl(PR_SET_PDEATHSIG, SIGKILL), pause();
             }
             await_readings(2);
           }},
      });
}
