// Heaps whose true figures are known. The second argument is about how many calls to make.
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <utility>

#include "check.h"
#include "machine_code.h"
#include "waiting.h"

namespace {

long calls = 0;

template <size_t Size>
[[gnu::noinline]] void* make() {
  return opaque(malloc(Size));
}

// 250,000 bytes, in blocks of three sizes. They are first live long after sampling has begun.
void small_heap() {
  for (long call = 0; call < calls / 2; ++call) free(make<8>());
  std::array<void*, 1500> ring{};
  for (long call = 0; call < calls / 2; ++call) {
    void*& block = ring[call % ring.size()];
    free(block);
    block = call % 3 == 0 ? make<20>() : call % 3 == 1 ? make<130>() : make<350>();
  }
  for (void* block : ring) free(block);
}

// In the second half of its life it leaks 7.5 MB from one place, and 2.5 MB from another.
void late_leaks() {
  for (long call = 0; call < calls; ++call) {
    free(make<200>());
    if (call < calls / 2 || call % (calls / 50'000) != 0) continue;
    make<300>();
    make<100>();
  }
}

// 1,660,000 bytes, in blocks of which a quarter are nearly all padding.
void padded_blocks() {
  static std::array<void*, 10'000> ring{};
  for (long call = 0; call < calls; ++call) {
    void*& block = ring[call % ring.size()];
    free(block);
    block = call % 4 == 0 ? opaque(memalign(4096, 64)) : make<200>();
  }
}

// 300 threads hold 3,000 bytes each at one time, once sampling has begun.
void many_threads() {
  for (long call = 0; call < calls; ++call) free(make<8>());
  static pthread_barrier_t barrier;
  std::array<pthread_t, 300> threads{};
  pthread_barrier_init(&barrier, nullptr, threads.size());
  const auto hold = [](void*) -> void* {
    std::array<void*, 30> blocks{};
    for (void*& block : blocks) block = make<100>();
    pthread_barrier_wait(&barrier);
    for (void* block : blocks) free(block);
    return nullptr;
  };
  for (pthread_t& thread : threads) EXPECT(pthread_create(&thread, nullptr, hold, nullptr) == 0);
  for (const pthread_t thread : threads) pthread_join(thread, nullptr);
}

// Frees its first block at once, and keeps the rest.
void mostly_kept() {
  for (int round = 0; round < 100; ++round) {
    void* block = make<64>();
    if (round == 0) free(block);
  }
  usleep(500'000);
}

void no_huge_pages() {
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  std::memset(make<8'000'000>(), 1, 8'000'000);
  if (std::getenv("ALLOCSWAP_RECORDING") != nullptr) await_readings(4, {"status"});
}

// Three children share 32 MiB with their parent, until they have been seen so. Then each writes to all of it.
void copied() {
  constexpr size_t kSize = 32 << 20;
  void* block = std::memset(make<kSize>(), 1, kSize);
  std::array<int, 2> go{}, done{};
  EXPECT(pipe(go.data()) == 0 && pipe(done.data()) == 0);
  char byte = 0;
  for (int child = 0; child < 3; ++child) {
    if (fork() != 0) continue;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    EXPECT(read(go[0], &byte, 1) == 1);
    opaque(std::memset(block, 2, kSize));
    EXPECT(write(done[1], "", 1) == 1);
    pause();
  }
  await_readings(2, {"status"});
  EXPECT(write(go[1], "abc", 3) == 3);
  for (int child = 0; child < 3; ++child) EXPECT(read(done[0], &byte, 1) == 1);
  await_readings(4, {"status"});
}

// Three children hold 10 MB each, in turn.
void in_turn() {
  for (int child = 0; child < 3; ++child) {
    if (fork() == 0) {
      make<10'000'000>();
      await_look();
      _exit(0);
    }
    wait(nullptr);
  }
}

[[gnu::noinline]] void serve_request() { opaque(valloc(5000)); }

void short_workers() {
  for (long worker = 0; worker < calls; ++worker) {
    if (fork() == 0) serve_request(), _exit(0);
    wait(nullptr);
  }
}

// A daemon inherits a heap, and first allocates long after its parent has ended.
void late_heir() {
  short_workers();
  const auto keep = [] { opaque(std::memset(malloc(100'000), 1, 100'000)); };
  if (fork() == 0) {
    for (int block = 0; block < 300; ++block) keep();
    if (fork() != 0) _exit(0);
    usleep(500'000);
    for (int block = 0; block < 100; ++block) keep(), usleep(10'000);
    _exit(0);
  }
  wait(nullptr);
  calls = 1;
  for (int turn = 0; turn < 10; ++turn) short_workers(), usleep(50'000);
}

template <int Side>
[[gnu::noinline]] void descend(long turns, int depth) {
  if (depth == 0) return free(make<32 + Side>());
  turns % 2 == 0 ? descend<0>(turns / 2, depth - 1) : descend<1>(turns / 2, depth - 1);
  opaque(depth);
}

void many_stacks() {
  for (long turns = 0; turns < calls; ++turns) descend<0>(turns, 20);
}

// Calls `make` through a function with a frame pointer, which it names in its map for perf.
void generated_code() {
  void* page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::memcpy(page, kCallingCode.data(), kCallingCode.size());
  __builtin___clear_cache(static_cast<char*>(page), static_cast<char*>(page) + kCallingCode.size());
  std::array<char, 64> path{};
  std::snprintf(path.data(), path.size(), "/tmp/perf-%d.map", getpid());
  if (std::FILE* map = calls > 0 ? std::fopen(path.data(), "w") : nullptr) {
    std::fprintf(map, "%lx %zx JS:*render app.js:7\n", reinterpret_cast<uintptr_t>(page),
                 kCallingCode.size());
    std::fclose(map);
    std::puts(path.data());
  }
  opaque(reinterpret_cast<void* (*)(void* (*)())>(page)(make<4242>));
  std::fflush(stdout);
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  for (long left = calls; left > 1 && access("stop", F_OK) != 0; --left, usleep(1000))
    free(reinterpret_cast<void* (*)(void* (*)())>(page)(make<4242>));
}

// Pages pass from size to size, and aligned blocks lie among plain ones. Any size that is mistaken at a free
// stays in the total, and so shows in the peak at the end.
void mixed_sizes() {
  static std::array<void*, 20'000> blocks;
  uint64_t random = 1;
  for (long call = 0; call < calls; ++call) {
    random = random * 6364136223846793005 + 1442695040888963407;
    void*& block = blocks[(random >> 20) % 1000];
    const size_t size = 8 + (random >> 40) % 100 + call / 20'000 % 8 * 100;
    if (random >> 62 != 0) free(std::exchange(block, nullptr));
    block = opaque(random >> 62 == 1 ? memalign(64, size) : realloc(block, size));
  }
  for (void*& block : blocks) free(std::exchange(block, make<128>()));
  for (void* block : blocks) free(block);
}

}  // namespace

int main(int argc, char** argv) {
  calls = argc > 2 ? std::atol(argv[2]) : 0;
  return run_scenario(argc, argv,
                      {{"small", small_heap},
                       {"late-leaks", late_leaks},
                       {"padded", padded_blocks},
                       {"mixed-sizes", mixed_sizes},
                       {"threads", many_threads},
                       {"mostly-kept", mostly_kept},
                       {"in-turn", in_turn},
                       {"no-huge-pages", no_huge_pages},
                       {"copied", copied},
                       {"late-heir", late_heir},
                       {"workers", short_workers},
                       {"stacks", many_stacks},
                       {"deep", [] { descend<0>(0, static_cast<int>(calls)); }},
                       {"generated", generated_code}});
}
