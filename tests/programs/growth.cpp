// Programs whose memory grows, or does not, for a known reason. Each prints its true parts in bytes: live,
// held by the allocator, outside malloc, and in a file, or 0 where it has none or cannot know. The second
// argument is the number of rounds. With a third, each waits until the profiler has seen its end.
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <chrono>
#include <csignal>
#include <deque>
#include <random>
#include <thread>
#include <utility>
#include <vector>

#include "waiting.h"

namespace {

constexpr size_t kKiB = 1024, kMiB = 1024 * kKiB;
int rounds = 150;
bool waits_for_look = false;

void tell_truth(size_t live, size_t held, size_t outside, size_t file) {
  std::printf("%zu %zu %zu %zu\n", live, held, outside, file);
}

void* filled(void* start, size_t size) { return opaque(std::memset(start, 1, size)); }

// The numbers keep the compiler from merging these.
[[gnu::noinline]] void* keep_session(size_t size) { return opaque(1), filled(malloc(size), size); }
[[gnu::noinline]] void* cache_entry(size_t size) { return opaque(2), filled(malloc(size), size); }
[[gnu::noinline]] void* load_table(size_t size) { return opaque(3), filled(malloc(size), size); }
[[gnu::noinline]] void* map_segment(size_t size) {
  return filled(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), size);
}
[[gnu::noinline]] void* grow_segment(void* start, size_t old_size, size_t size) {
  char* moved = static_cast<char*>(mremap(start, old_size, size, MREMAP_MAYMOVE));
  std::memset(moved + old_size, 1, size - old_size);
  return opaque(moved);
}
[[gnu::noinline]] void overlay_segment(void* start, size_t size) {
  filled(mmap(start, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0), size);
}
[[gnu::noinline]] void handle_request() {
  for (size_t size = 16; size < 2000; size += 20) free(filled(malloc(size), size));
}

// A service: it does a round of work, and waits for the next.
template <typename Work>
void serve(Work work) {
  auto next = std::chrono::steady_clock::now();
  for (int round = 0; round < rounds; ++round) {
    handle_request();
    work(round);
    std::this_thread::sleep_until(next += std::chrono::milliseconds(10));
  }
  // Only `smaps` tells the parts. The next reading shows that look to be over.
  if (waits_for_look) await_readings(1, {"smaps"}), await_readings(1);
}

// Each points to the one before, so that none is lost.
void keep(void* table) {
  static void* last = nullptr;
  *static_cast<void**>(table) = std::exchange(*opaque(&last), table);
}

void load_tables(size_t bytes) {
  for (size_t loaded = 0; loaded < bytes; loaded += 1024) keep(load_table(1024));
}

void leak_sessions(int count) {
  for (int index = 0; index < count; ++index) keep_session(1024);
}

void steady_leak() {
  serve([](int) { leak_sessions(256); });
  tell_truth(rounds * kMiB / 4, 0, 0, 0);
}

void slow_leak() {
  load_tables(40 * kMiB);
  serve([](int) { leak_sessions(4); });
  tell_truth(40 * kMiB + rounds * 4 * kKiB, 0, 0, 0);
}

void late_leak() {
  load_tables(20 * kMiB);
  serve([](int round) { leak_sessions(round >= rounds * 2 / 3 ? 256 : 0); });
  tell_truth(20 * kMiB + rounds / 3 * kMiB / 4, 0, 0, 0);
}

void freed_at_exit() {
  std::vector<void*> sessions;
  sessions.reserve(size_t{256} * rounds);
  serve([&](int) {
    for (int index = 0; index < 256; ++index) sessions.push_back(keep_session(1024));
  });
  for (void* session : sessions) free(session);
  usleep(120'000);
  tell_truth(rounds * kMiB / 4, 0, 0, 0);
}

void leak_then_idle() {
  steady_leak();
  usleep(rounds * 3000);
}

// It is full after three fifths of the run.
void bounded_cache() {
  const size_t capacity = size_t{256} * rounds * 3 / 5;
  std::deque<void*> cache;
  serve([&](int) {
    for (int index = 0; index < 256; ++index) cache.push_back(cache_entry(1024));
    for (; cache.size() > capacity; cache.pop_front()) free(cache.front());
  });
  tell_truth(capacity * kKiB, 0, 0, 0);
}

// Random keys, so it fills ever more slowly.
void filling_cache() {
  std::vector<void*> cache(size_t{160} * rounds);
  std::minstd_rand random;
  size_t entries = 0;
  serve([&](int) {
    for (int index = 0; index < 1000; ++index) {
      void*& entry = cache[random() % cache.size()];
      entries += entry == nullptr ? 1 : 0;
      if (entry == nullptr) entry = cache_entry(1024);
    }
  });
  tell_truth(entries * kKiB, 0, 0, 0);
}

// As under a garbage collector.
void sawtooth() {
  std::vector<void*> garbage;
  serve([&](int round) {
    for (; round % (rounds * 2 / 7 + 1) == 0 && !garbage.empty(); garbage.pop_back()) free(garbage.back());
    for (int index = 0; index < 256; ++index) garbage.push_back(cache_entry(1024));
  });
  tell_truth(0, 0, 0, 0);
}

// It builds without a pause, and leaves all to the exit.
void batch_job() {
  auto next = std::chrono::steady_clock::now();
  for (int round = 0; round < rounds; ++round) {
    load_tables(kMiB / 4);
    for (next += std::chrono::milliseconds(10); std::chrono::steady_clock::now() < next;) opaque(round);
  }
  tell_truth(rounds * kMiB / 4, 0, 0, 0);
}

// Four threads each keep one block in sixteen, so no allocator can give a page back.
void fragmentation() {
  std::array<std::thread, 4> threads;
  std::array<std::vector<void*>, 4> blocks;
  for (auto thread = threads.begin(); std::vector<void*> & own : blocks) {
    *thread++ = std::thread([&own] {
      own.resize(20 * kMiB / 256);
      for (void*& block : own) block = cache_entry(256);
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (std::vector<void*>& own : blocks) {
    for (size_t index = 0; index < own.size(); ++index) free(index % 16 != 0 ? own[index] : nullptr);
  }
  serve([](int) {});
  tell_truth(5 * kMiB + 4 * blocks[0].size() * sizeof(void*), 75 * kMiB, 0, 0);
}

// A few blocks outlive it, one in each MiB.
void burst() {
  std::vector<void*> blocks(80 * kMiB / 4096);
  for (void*& block : blocks) block = cache_entry(4096);
  for (size_t index = 0; index < blocks.size(); ++index) free(index % 256 != 255 ? blocks[index] : nullptr);
  serve([](int) {});
  tell_truth(0, 0, 0, 0);
}

void mmap_leak() {
  // Large blocks of malloc's lie between the mappings, and the kernel joins them all.
  serve([](int round) {
    map_segment(kMiB / 2);
    if (round < 20) keep(load_table(kMiB));
    munmap(map_segment(kMiB), kMiB);
  });
  tell_truth(20 * kMiB, 0, rounds * kMiB / 2, 0);
}

void mremap_growth() {
  void* segment = map_segment(kMiB / 2);
  serve([&](int round) { segment = grow_segment(segment, (round + 1) * kMiB / 2, (round + 2) * kMiB / 2); });
  tell_truth(0, 0, (rounds + 1) * kMiB / 2, 0);
}

// Its threads never end.
void thread_leak() {
  serve([](int) {
    std::thread([] {
      std::array<char, 512 * kKiB> buffer;
      opaque(std::memset(buffer.data(), 1, buffer.size()));
      pause();
    }).detach();
  });
  tell_truth(0, 0, rounds * kMiB / 2, 0);
}

void file_mapping() {
  constexpr size_t kSize = 80 * kMiB;
  const int file = open(".", O_TMPFILE | O_RDWR, 0600);
  EXPECT(ftruncate(file, kSize) == 0);
  const auto* bytes = static_cast<const char*>(mmap(nullptr, kSize, PROT_READ, MAP_SHARED, file, 0));
  // Some hosts reclaim idle pages of files, however much memory is free.
  serve([&](int) {
    for (size_t at = 0; at < kSize; at += 4096) opaque(bytes[at]);
  });
  tell_truth(0, 0, 0, kSize);
}

void two_causes() {
  serve([](int) {
    leak_sessions(256);
    map_segment(kMiB / 2);
  });
  tell_truth(rounds * kMiB / 4, 0, rounds * kMiB / 2, 0);
}

// Its workers share its tables, and one of them leaks.
void forking_server() {
  load_tables(40 * kMiB);
  for (int worker = 0; worker < 3; ++worker) {
    if (fork() != 0) continue;
    serve([&](int) { leak_sessions(worker == 0 ? 256 : 0); });
    _exit(0);
  }
  serve([](int) {});
  tell_truth(40 * kMiB + rounds * kMiB / 4, 0, 0, 0);
}

// The child keeps what the parent frees after the fork, or the other way round. Neither is the allocator's
// doing.
void fork_and_free(bool in_child) {
  std::vector<void*> blocks(60);
  for (void*& block : blocks) block = load_table(kMiB);
  std::array<int, 2> has_freed{};
  EXPECT(pipe(has_freed.data()) == 0);
  const bool is_child = fork() == 0;
  for (void* block : blocks) free(is_child == in_child ? block : nullptr);
  if (is_child) prctl(PR_SET_PDEATHSIG, SIGKILL), handle_request(), close(has_freed[1]), pause();
  char nothing = 0;
  EXPECT(close(has_freed[1]) == 0 && read(has_freed[0], &nothing, 1) == 0);
  serve([](int) {});
  tell_truth(60 * kMiB, 0, 0, 0);
}

void leak_in_steps() {
  serve([](int round) { leak_sessions(round % (rounds * 2 / 9) == 0 ? 16'384 : 0); });
  tell_truth(80 * kMiB, 0, 0, 0);
}

void steady() {
  load_tables(40 * kMiB);
  serve([](int) {});
  tell_truth(40 * kMiB, 0, 0, 0);
}

// Two workers, half a life apart, keep all that they get until they are replaced.
void recycled_workers() {
  const int life = rounds * 2 / 5;
  for (int worker = 0; worker < 6; ++worker) {
    if (worker >= 2) wait(nullptr);
    if (fork() != 0) continue;
    rounds = worker == 0 || worker == 5 ? life / 2 : life;
    serve([](int) {
      static std::deque<void*> sessions;
      for (int index = 0; index < 256; ++index) sessions.push_back(keep_session(1024));
    });
    _exit(0);
  }
  while (wait(nullptr) > 0) {
  }
}

// One site rises as another drains.
void flat_total() {
  std::vector<void*> blocks(size_t{256} * rounds);
  for (void*& block : blocks) block = load_table(1024);
  serve([&](int round) {
    for (int index = 256 * round; index < 256 * (round + 1); ++index)
      free(std::exchange(blocks[index], keep_session(1024)));
  });
}

[[gnu::noinline]] char* make_zeros() { return opaque(static_cast<char*>(calloc(256, kMiB))); }

void filling_block() {
  char* zeros = make_zeros();
  serve([&](int round) { filled(zeros + round * kMiB / 2, kMiB / 2); });
}

void burst_beside_zeros() { keep(make_zeros()), burst(); }

[[gnu::noinline]] char* share_buffers() {
  return opaque(static_cast<char*>(
      mmap(nullptr, 96 * kMiB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)));
}

void shared_segment() {
  char* buffers = share_buffers();
  serve([&](int round) { filled(buffers + round * kMiB / 2, kMiB / 2); });
}

void two_stages() {
  for (const auto& [make, size] : {std::pair{&cache_entry, kKiB}, {&load_table, 10 * kKiB}}) {
    std::array<void*, 100> blocks{};
    for (void*& block : blocks) block = make(size);
    for (void* block : blocks) free(block);
  }
}

// Of 64 MiB, the first site keeps 24 and the second 16.
void carved_mappings() {
  char* start = static_cast<char*>(map_segment(64 * kMiB));
  munmap(start + 8 * kMiB, 16 * kMiB);
  munmap(start + 56 * kMiB, 8 * kMiB);
  EXPECT(munmap(start + 1, 8 * kMiB) != 0);
  overlay_segment(start + 32 * kMiB, 16 * kMiB);
  serve([](int) {});
}

// For comparisons: `rounds` says how much it keeps, in hundreds of blocks of each kind.
void fixed_work() {
  for (int round = 0; round < 20'000; ++round) handle_request();
  load_tables(15 * kMiB);
  leak_sessions(100 * rounds);
  for (int index = rounds; index < 1000; ++index) free(cache_entry(64));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 2) rounds = std::atoi(argv[2]);
  waits_for_look = argc > 3;
  return run_scenario(argc, argv,
                      {{"steady-leak", steady_leak},
                       {"slow-leak", slow_leak},
                       {"late-leak", late_leak},
                       {"freed-at-exit", freed_at_exit},
                       {"leak-then-idle", leak_then_idle},
                       {"bounded-cache", bounded_cache},
                       {"filling-cache", filling_cache},
                       {"sawtooth", sawtooth},
                       {"batch-job", batch_job},
                       {"fragmentation", fragmentation},
                       {"burst", burst},
                       {"mmap-leak", mmap_leak},
                       {"mremap-growth", mremap_growth},
                       {"thread-leak", thread_leak},
                       {"file-mapping", file_mapping},
                       {"two-causes", two_causes},
                       {"forking-server", forking_server},
                       {"parent-frees", [] { fork_and_free(false); }},
                       {"child-frees", [] { fork_and_free(true); }},
                       {"leak-in-steps", leak_in_steps},
                       {"steady", steady},
                       {"recycled-workers", recycled_workers},
                       {"flat-total", flat_total},
                       {"filling-block", filling_block},
                       {"burst-beside-zeros", burst_beside_zeros},
                       {"shared-segment", shared_segment},
                       {"two-stages", two_stages},
                       {"idle", [] { serve([](int) {}); }},
                       {"carved-mappings", carved_mappings},
                       {"fixed-work", fixed_work}});
}
