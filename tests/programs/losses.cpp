// Programs that lose or keep a known amount, each in its own way. Once it has, each says "ready" and waits
// until there is a file "stop". The second argument, if any, scales it.
#include <dlfcn.h>
#include <malloc.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "check.h"

// NOLINTBEGIN(clang-analyzer-unix.Malloc, clang-analyzer-cplusplus.NewDeleteLeaks): that is their purpose.
std::map<size_t, std::string> sessions_by_id;
std::vector<void*> blocks;
std::array<const char*, 400> stray_numbers;

namespace {

constexpr size_t kBlocks = 4000, kSize = 1000, kMiB = size_t{1} << 20;
size_t scale = 1;

struct Node {
  Node* next;
  std::array<char, kSize - sizeof(void*)> text;
};

void* filled(void* block, size_t size) { return opaque(std::memset(block, 1, size)); }
[[gnu::noinline]] void* make_buffer(size_t size = kSize) { return opaque(1), filled(malloc(size), size); }
[[gnu::noinline]] void audit_request(size_t size = kSize) { opaque(2), make_buffer(size), opaque(2); }
[[gnu::noinline]] void* queue_reply() { return opaque(3), opaque(make_buffer()); }
[[gnu::noinline]] void* cache_entry(size_t size) { return opaque(4), filled(malloc(size), size); }
[[gnu::noinline]] Node* new_node(Node* next) { return opaque(new Node{next, {}}); }

// What finished calls left on the stack could pass for pointers.
[[gnu::noinline]] void wipe_stack() {
  std::array<char, 16384> room{};
  opaque(room.data());
}

void say_ready() {
  std::puts("ready");
  std::fflush(stdout);
  wipe_stack();
}

template <typename Work>
[[gnu::always_inline]] inline void serve(Work work, useconds_t pause = 10'000) {
  for (say_ready(); access("stop", F_OK) != 0; usleep(pause)) work();
}

[[gnu::always_inline]] inline void wait_for_stop() {
  serve([] {});
}

// The busier caller of the same helper loses nothing.
[[gnu::noinline]] void lose_some() {
  blocks.reserve(3 * kBlocks);
  for (size_t index = 0; index < kBlocks; ++index) {
    audit_request();
    for (int reply = 0; reply < 3; ++reply) blocks.push_back(queue_reply());
  }
}

void plain() { lose_some(), wait_for_stop(); }
void in_thread() { std::thread(lose_some).join(), wait_for_stop(); }

[[gnu::noinline]] void pair_up() {
  struct Peer {
    std::shared_ptr<Peer> other;
    std::array<char, kSize - 32> text{};
  };
  const auto one = std::make_shared<Peer>(), other = std::make_shared<Peer>();
  one->other = other, other->other = one;
}

void cycles() {
  for (size_t index = 0; index < kBlocks / 2; ++index) pair_up();
  wait_for_stop();
}

[[gnu::noinline]] void open_session() { sessions_by_id[sessions_by_id.size()].resize(kSize); }

void global_map() {
  while (sessions_by_id.size() < kBlocks) open_session();
  for (size_t index = 0; index < stray_numbers.size(); ++index)
    stray_numbers[index] = &sessions_by_id[index][kSize / 2];
  wait_for_stop();
}

void growing_map() {
  serve([] {
    for (int index = 0; index < 20; ++index) open_session();
  });
}

// These keep their blocks where a careless search would not look.
void in_register() {
  Node* head = nullptr;
  for (size_t index = 0; index < kBlocks; ++index) head = new_node(head);
  for (say_ready(); access("stop", F_OK) != 0; usleep(10'000)) head = opaque(head);
  _exit(head == nullptr ? 1 : 0);
}

void in_epoll() {
  const int events = epoll_create1(0);
  std::array<int, 2> ends{};
  EXPECT(pipe(ends.data()) == 0);
  for (int index = 0; index < 200; ++index) {
    epoll_event event{EPOLLIN, {make_buffer(20 * kSize)}};
    EXPECT(epoll_ctl(events, EPOLL_CTL_ADD, dup(ends[0]), &event) == 0);
  }
  wait_for_stop();
}

// The frames that wait for the coroutine lie below its stack.
void behind_coroutine() {
  static ucontext_t caller, coroutine;
  std::array<char, 65536> stack{};
  getcontext(&coroutine);
  coroutine.uc_stack = {stack.data(), 0, stack.size()};
  coroutine.uc_link = &caller;
  makecontext(
      &coroutine, [] { wait_for_stop(); }, 0);
  opaque(+[] {
    std::array<void*, kBlocks> kept{};
    for (void*& block : kept) block = make_buffer();
    swapcontext(&caller, &coroutine);
    opaque(kept.data());
  })();
}

void without_main_thread() {
  std::thread(plain).detach();
  pthread_exit(nullptr);
}

void tagged() {
  blocks.resize(kBlocks);
  for (void*& block : blocks)
    block =
        reinterpret_cast<void*>((reinterpret_cast<uintptr_t>(make_buffer()) + 503) | uint64_t{0xfffe} << 48);
  wait_for_stop();
}

// The pages keep their contents, though the process no longer maps them.
void in_shared_memory() {
  auto** table =
      static_cast<void**>(mmap(nullptr, kMiB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  for (size_t index = 0; index < kBlocks; ++index) table[index] = make_buffer();
  EXPECT(madvise(static_cast<void*>(table), kMiB, MADV_DONTNEED) == 0);
  wait_for_stop();
}

// It has effect only where there is swap.
void swapped_out() {
  auto** table =
      static_cast<void**>(mmap(nullptr, kMiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  for (size_t index = 0; index < kBlocks; ++index) table[index] = make_buffer();
  madvise(static_cast<void*>(table), kMiB, MADV_PAGEOUT);
  wait_for_stop();
}

// The head of each is freed while a pass is on its way to it.
void moving_queues() {
  static std::array<std::pair<Node*, Node*>, 200> queues;
  const auto push = [](std::pair<Node*, Node*>& queue) {
    Node* node = new_node(nullptr);
    (queue.first == nullptr ? queue.first : queue.second->next) = node;
    queue.second = node;
  };
  for (int round = 0; round < 200; ++round) std::for_each(queues.begin(), queues.end(), push);
  serve(
      [&] {
        for (auto& queue : queues) push(queue), delete std::exchange(queue.first, queue.first->next);
      },
      2000);
}

// Most is free, in every kind of bin, and `blocks` still points there. On the way out, it says what
// malloc_trim gives back.
void fragments(size_t size, size_t kept_one_in) {
  const auto resident = [] {
    std::array<char, 4096> text{};
    FILE* file = std::fopen("/proc/self/status", "r");
    EXPECT(std::fread(text.data(), 1, text.size() - 1, file) > 0 && std::fclose(file) == 0);
    return 1024 * std::atol(std::strstr(text.data(), "RssAnon:") + 8);
  };
  // A buffer would be a large block, for which glibc empties its fast bins.
  EXPECT(std::setvbuf(stdout, nullptr, _IONBF, 0) == 0);
  blocks.resize(40 * scale * kMiB / size);
  for (void*& block : blocks) block = cache_entry(size);
  for (size_t index = 0; index + 1 < blocks.size(); ++index)
    free(index % kept_one_in != 0 ? blocks[index] : nullptr);
  wait_for_stop();
  const long before = resident();
  malloc_trim(0);
  std::printf("%ld\n", before - resident());
}

// A tree whose nodes lie in no order, with 128 bytes for each.
void large_tree() {
  static std::map<uint64_t, std::array<char, 80>> tree;
  for (std::mt19937_64 random; tree.size() < scale * kMiB / 128;) tree[random()];
  wait_for_stop();
}

// It loses 100 KiB a second.
void beside_cache() {
  blocks.resize(scale * 1024);
  for (void*& block : blocks) block = cache_entry(kSize);
  serve([next = size_t{0}]() mutable {
    for (int index = 0; index < 20; ++index)
      free(std::exchange(blocks[next++ % blocks.size()], cache_entry(kSize)));
    free(queue_reply());
    audit_request(1024);
  });
}

// At a scale of 0, they write nothing.
void forked_writers() {
  blocks.resize(32 * kMiB / kSize);
  for (void*& block : blocks) block = cache_entry(kSize);
  for (int worker = 0; worker < 2; ++worker) {
    if (fork() != 0) continue;
    for (size_t index = 0; index < scale * blocks.size(); ++index) ++*static_cast<char*>(blocks[index]);
    wait_for_stop();
    _exit(0);
  }
  while (wait(nullptr) > 0) {
  }
}

// The kernel joins the block to the zeros of a library that is loaded next.
void beside_library() {
  blocks.push_back(cache_entry(64 * kMiB));
  EXPECT(dlopen("libzeros.so", RTLD_NOW) != nullptr);
  wait_for_stop();
}

// These end by themselves. Each that loses, loses one block of 24 bytes.
void lose_at_exit() { audit_request(24); }
void keep_at_exit() {
  static void* kept = nullptr;
  opaque(&kept)[0] = make_buffer();
  void* local = make_buffer();
  exit(opaque(&local) == nullptr ? 1 : 0);
}
void lose_in_child() {
  if (fork() == 0) audit_request(24), wipe_stack(), _exit(0);
  wait(nullptr);
}
void lose_in_ended_thread() { std::thread(audit_request, 24).join(); }
void lose_beside_thread() {
  static std::atomic<bool> has_started;
  std::thread([] {
    for (Node* head = new_node(nullptr); true; head = opaque(head)) has_started = true, pause();
  }).detach();
  while (!has_started) usleep(1000);
  audit_request(24);
}

// Main waits in recv, and another thread ends the process.
void lose_and_exit_from_thread() {
  std::array<int, 2> ends{};
  EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
  std::thread([] { audit_request(24), wipe_stack(), exit(0); }).detach();
  char nothing = 0;
  recv(ends[0], &nothing, 1, 0);
}
void lose_and_exit_quickly() { audit_request(24), wipe_stack(), std::quick_exit(0); }
void lose_and_die() { audit_request(24), raise(SIGKILL); }

}  // namespace
// NOLINTEND(clang-analyzer-unix.Malloc, clang-analyzer-cplusplus.NewDeleteLeaks)

int main(int argc, char** argv) {
  if (argc > 2) scale = std::atoi(argv[2]);
  return run_scenario(argc, argv,
                      {{"plain", plain},
                       {"in-thread", in_thread},
                       {"cycles", cycles},
                       {"global-map", global_map},
                       {"growing-map", growing_map},
                       {"in-register", in_register},
                       {"in-epoll", in_epoll},
                       {"tagged", tagged},
                       {"behind-coroutine", behind_coroutine},
                       {"without-main-thread", without_main_thread},
                       {"lose-and-exit-from-thread", lose_and_exit_from_thread},
                       {"lose-and-exit-quickly", lose_and_exit_quickly},
                       {"lose-and-die", lose_and_die},
                       {"in-shared-memory", in_shared_memory},
                       {"swapped-out", swapped_out},
                       {"moving-queues", moving_queues},
                       {"small-fragments", [] { fragments(64, 300); }},
                       {"large-fragments", [] { fragments(3000, 10); }},
                       {"pinned-fragments", [] { fragments(256, 12); }},
                       {"large-tree", large_tree},
                       {"beside-cache", beside_cache},
                       {"forked-writers", forked_writers},
                       {"beside-library", beside_library},
                       {"lose-at-exit", lose_at_exit},
                       {"keep-at-exit", keep_at_exit},
                       {"lose-in-child", lose_in_child},
                       {"lose-in-ended-thread", lose_in_ended_thread},
                       {"lose-beside-thread", lose_beside_thread}});
}
