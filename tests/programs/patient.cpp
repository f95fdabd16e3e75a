// Programs to attach to. Each checks that nothing of it has been disturbed, until the file that the second
// argument names appears. It prints "ready" at the start, and "well" at the end.
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <fstream>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "check.h"
#include "filters.h"

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Step = void (*)();

const char* stop_file = "stop";

void say(const char* word) { std::puts(word), std::fflush(stdout); }

void repeat(Step step) {
  while (access(stop_file, F_OK) != 0) step();
}

// What the first step opens or sets stays so.
void alone(Step step) {
  step();
  say("ready");
  repeat(step);
  say("well");
}

[[gnu::noinline]] void churn() {
  std::array<unsigned char*, 64> blocks{};
  for (size_t index = 0; index < blocks.size(); ++index) {
    blocks[index] =
        static_cast<unsigned char*>(index % 2 == 0 ? malloc(8 + index * index) : calloc(9, index));
    std::memset(blocks[index], static_cast<int>(index), 8);
  }
  for (size_t index = 0; index < blocks.size(); ++index) {
    blocks[index] = static_cast<unsigned char*>(realloc(blocks[index], index == 0 ? 200'000 : 100));
    EXPECT(blocks[index][7] == index);
    free(blocks[index]);
  }
  delete[] opaque(new long[100]);
}

// It lives in its registers and errno, and never makes a system call.
#ifdef __x86_64__
[[gnu::target_clones("avx2", "default")]]
#endif
void compute() {
  using Lanes = double __attribute__((vector_size(32)));
  constexpr int kSteps = 2'000'000;
  Lanes sum{}, step{1, 2, 3, 4};
  errno = EDOM;
  for (int index = 0; index < kSteps; ++index) sum += step * opaque(1);
  EXPECT(*opaque(&errno) == EDOM && sum[0] == kSteps && sum[3] == 4.0 * kSteps);
}

template <typename Wait>
void expect_whole_wait(Wait wait, int line = __builtin_LINE()) {
  const auto started = Clock::now();
  expect(wait(), "a wait with no interruption", line);
  EXPECT(Clock::now() - started >= 50ms);
}

void wait_in_sleep() {
  expect_whole_wait([] { return usleep(50'000) == 0; });
}
void wait_in_poll() {
  expect_whole_wait([] { return poll(nullptr, 0, 50) == 0; });
}
void wait_in_epoll() {
  static const int events = epoll_create1(EPOLL_CLOEXEC);
  epoll_event event{};
  expect_whole_wait([&] { return epoll_wait(events, &event, 1, 50) == 0; });
}
void wait_on_condition() {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  expect_whole_wait(
      [&] { return std::condition_variable().wait_for(lock, 50ms) == std::cv_status::timeout; });
}
void wait_for_signal() {
  sigset_t none;
  sigemptyset(&none);
  const timespec time{0, 50'000'000};
  expect_whole_wait([&] { return sigtimedwait(&none, nullptr, &time) < 0 && errno == EAGAIN; });
}
void wait_in_read() {
  std::array<int, 2> ends{};
  EXPECT(pipe2(ends.data(), O_CLOEXEC) == 0);
  std::thread writer([&] { wait_in_poll(), EXPECT(write(ends[1], "x", 1) == 1); });
  char letter = 0;
  EXPECT(read(ends[0], &letter, 1) == 1 && letter == 'x');
  writer.join();
  for (const int end : ends) EXPECT(close(end) == 0);
}

void expect_success(pid_t child) {
  int status = -1;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}
// libc blocks signals while it starts a child. One that ended then would wake another thread's epoll_wait.
template <typename Start>
void run_child(Start start) {
  std::array<int, 2> ends{};
  EXPECT(pipe2(ends.data(), O_CLOEXEC) == 0);
  const pid_t child = start(ends[0]);
  EXPECT(write(ends[1], "\n", 1) == 1);
  expect_success(child);
  for (const int end : ends) EXPECT(close(end) == 0);
  usleep(5000);
}
void fork_child() {
  run_child([](int leave) {
    const pid_t child = fork();
    if (char letter = 0; child == 0) churn(), _exit(read(leave, &letter, 1) == 1 ? 0 : 1);
    return child;
  });
}
void spawn_child() {
  run_child([](int leave) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, leave, STDIN_FILENO);
    pid_t child = 0;
    const std::array<const char*, 4> words{"sh", "-c", "read line"};
    EXPECT(posix_spawn(&child, "/bin/sh", &actions, nullptr, const_cast<char**>(words.data()), environ) == 0);
    posix_spawn_file_actions_destroy(&actions);
    return child;
  });
}

// Nobody may attach during the work, so on any machine most of the time must be rest.
void rest_after(Clock::time_point started, Clock::duration least) {
  std::this_thread::sleep_for(std::max(least, 4 * (Clock::now() - started)));
}

void load_plugin() {
  const auto started = Clock::now();
  void* plugin = dlopen("libplugin_a.so", RTLD_LAZY);
  EXPECT(plugin != nullptr);
  free(reinterpret_cast<void* (*)()>(dlsym(plugin, "plugin_entry"))());
  EXPECT(dlclose(plugin) == 0);
  rest_after(started, 1ms);
}

// Signals of this kind queue, so each must arrive, with the thread's mask as it was.
void take_signal() {
  static std::atomic<int> taken;
  const auto started = Clock::now();
  taken = 0;
  std::signal(SIGRTMIN, [](int) { ++taken; });
  for (int index = 0; index < 100; ++index) std::raise(SIGRTMIN);
  sigset_t mask;
  EXPECT(taken == 100 && pthread_sigmask(SIG_BLOCK, nullptr, &mask) == 0 && sigismember(&mask, SIGUSR1) == 0);
  rest_after(started, 2ms);
}

void crowd() {
  const Step with_rests = [] { churn(), usleep(200); };
  const std::array<Step, 16> steps{churn,
                                   with_rests,
                                   with_rests,
                                   with_rests,
                                   fork_child,
                                   spawn_child,
                                   load_plugin,
                                   take_signal,
                                   wait_in_sleep,
                                   wait_in_poll,
                                   wait_in_epoll,
                                   wait_on_condition,
                                   wait_in_read,
                                   wait_for_signal,
                                   [] { std::thread(churn).join(), usleep(2000); },
                                   [] { compute(), usleep(10'000); }};
  std::vector<std::thread> threads;
  for (size_t index = 1; index < steps.size(); ++index) threads.emplace_back(repeat, steps[index]);
  say("ready");
  repeat(steps[0]);
  for (std::thread& thread : threads) thread.join();
  say("well");
}

// Prints the longest that its one thread was held up, in seconds.
void watch_clock() {
  static Clock::duration longest;
  static Clock::time_point last = Clock::now();
  alone([] {
    churn();
    const Clock::time_point time = Clock::now();
    longest = std::max(longest, time - std::exchange(last, time));
  });
  std::printf("%f\n", std::chrono::duration<double>(longest).count());
}

// Its output is what each line of input asked for: so many rounds of work, and their seconds.
void work_on_request() {
  say("ready");
  for (std::array<char, 32> line{}; std::fgets(line.data(), line.size(), stdin) != nullptr;
       std::fflush(stdout)) {
    const auto started = Clock::now();
    for (long rounds = std::strtol(line.data(), nullptr, 10); rounds > 0; --rounds) churn();
    std::printf("%f\n", std::chrono::duration<double>(Clock::now() - started).count());
  }
}

[[gnu::noinline]] void* keep_session() { return opaque(std::memset(malloc(1024), 1, 1024)); }
[[gnu::noinline]] void* cache_entry() { return opaque(std::memset(malloc(1024), 2, 1024)); }

// Each second, it replaces 10 MiB of a cache of 80 MiB, and may leak 2.5 MiB.
template <bool Leaks>
void serve() {
  static std::deque<void*> cache(80 * 1024);
  for (void*& entry : cache) entry = cache_entry();
  static Clock::time_point next = Clock::now();
  alone([] {
    for (int index = 0; index < 128; ++index) {
      free(cache.front()), cache.pop_front(), cache.push_back(cache_entry());
      if (Leaks && index % 4 == 0) keep_session();
    }
    std::this_thread::sleep_until(next += 12'500us);
  });
}

// One worker leaks, and the other is replaced now and then.
void fork_workers() {
  if (fork() == 0) return repeat([] { keep_session(), usleep(1000); });
  alone([] {
    const pid_t worker = fork();
    if (worker == 0) cache_entry(), usleep(300'000), _exit(0);
    expect_success(worker);
  });
}

void fork_sandbox() {
  const pid_t child = fork();
  if (child == 0) forbid(SYS_getppid, by_seccomp), churn(), _exit(0);
  expect_success(child);
  wait_in_sleep();
}

// The handlers of a fork run in the reverse order of their making, so this one comes after a later library's.
void fork_during_fork() {
  static constexpr auto kFork = [] {
    const pid_t child = fork();
    child == 0 ? _exit(0) : expect_success(child);
  };
  static bool is_nested = false;
  std::signal(SIGUSR1, [](int) { kFork(); });
  pthread_atfork([] { std::exchange(is_nested, true) || std::raise(SIGUSR1); }, nullptr, nullptr);
  alone(wait_in_sleep);
  kFork();
}

void keep_loader_error() {
  EXPECT(dlopen("absent", RTLD_NOW) == nullptr);
  alone(wait_in_sleep);
  const char* error = dlerror();
  EXPECT(error != nullptr && std::strstr(error, "absent") != nullptr);
}

void receive_in_two_parts() {
  std::array<int, 2> ends{};
  std::array<char, 2> letters{};
  EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0 && write(ends[1], "a", 1) == 1);
  if (fork() == 0) alone(wait_in_sleep), _exit(write(ends[1], "b", 1) == 1 ? 0 : 1);
  EXPECT(recv(ends[0], letters.data(), letters.size(), MSG_WAITALL) == 2);
}

void hold_small_pages() {
  constexpr size_t kSize = 40 << 20;
  void* area = mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(area, kSize, MADV_NOHUGEPAGE);
  opaque(std::memset(area, 1, kSize));
  alone(wait_in_sleep);
}

// It waits inside the loader, which holds its lock meanwhile.
void stay_in_loader() {
  dl_iterate_phdr([](dl_phdr_info*, size_t, void*) { return alone(wait_in_sleep), 1; }, nullptr);
}

template <bool InterruptsPause>
void stay_in_handler() {
  std::signal(SIGUSR1, [](int) { alone(wait_in_sleep); });
  if (InterruptsPause && fork() == 0) usleep(200'000), kill(getppid(), SIGUSR1), _exit(0);
  if (InterruptsPause) pause();
  // From outside, this looks like any other work of libc's, which might hold a lock.
  if (!InterruptsPause) std::raise(SIGUSR1);
}

// Makes one wait of an hour. When told to stop, a child prints the seconds that the kernel's call has as its
// limit.
template <int (*Wait)(), int LimitArgument, bool IsMilliseconds>
void wait_once() {
  const std::string folder = "/proc/" + std::to_string(getpid());
  if (fork() != 0) return std::signal(SIGUSR1, [](int) { _exit(0); }), void(Wait());
  alone(wait_in_sleep);
  std::ifstream call(folder + "/syscall"), memory(folder + "/mem");
  uint64_t limit = 0;
  for (int word = 0; word <= LimitArgument + 1; ++word) call >> std::hex >> limit;
  timespec time{static_cast<time_t>(limit / 1000), 0};
  if (!IsMilliseconds)
    memory.seekg(static_cast<std::streamoff>(limit)).read(reinterpret_cast<char*>(&time), sizeof time);
  std::printf("%ld\n", time.tv_sec), std::fflush(stdout);
  kill(getppid(), SIGUSR1);
}

int long_epoll() {
  epoll_event event{};
  return epoll_wait(epoll_create1(0), &event, 1, 3'600'000);
}
int long_sigwait() {
  const sigset_t none{};
  const timespec time{3600, 0};
  return sigtimedwait(&none, nullptr, &time);
}

void wait_on_socket() {
  std::array<int, 2> ends{};
  const timeval limit{100, 0};
  EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0 &&
         setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) == 0);
  if (fork() == 0) alone(wait_in_sleep), _exit(write(ends[1], "b", 1) == 1 ? 0 : 1);
  char letter = 0;
  EXPECT(read(ends[0], &letter, 1) == 1);
}

// It has no handlers, and takes each transfer to be whole. A child checks every byte, and signals it in vain.
void transfer_blocks() {
  static std::vector<char> block(1 << 20);
  static std::array<int, 2> pipe_ends, sockets, packets;
  EXPECT(socketpair(AF_UNIX, SOCK_DGRAM, 0, packets.data()) == 0);
  EXPECT(pipe(pipe_ends.data()) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, sockets.data()) == 0);
  for (size_t at = 0; at < block.size(); ++at) block[at] = static_cast<char>(at % 251);
  static const auto size = std::ssize(block);
  static std::vector<char> copy(size);
  const auto take = [](int end) {
    for (ssize_t at = 0, got = 0; at < size; at += got) {
      if ((got = read(end, &copy[at], size - at)) <= 0) _exit(at == 0 && end == pipe_ends[0] ? 0 : 1);
    }
    EXPECT(copy == block);
  };
  const pid_t reader = fork();
  close(reader == 0 ? pipe_ends[1] : pipe_ends[0]);
  if (reader == 0) {
    for (;; kill(getppid(), SIGWINCH)) {
      for (const int end :
           {pipe_ends[0], pipe_ends[0], pipe_ends[0], sockets[1], sockets[1], sockets[1], sockets[1]})
        take(end);
      EXPECT(write(sockets[1], block.data(), size) == size);
      for (int packet = 0; packet < 20; ++packet) EXPECT(write(packets[1], "x", 1) == 1), usleep(50);
    }
  }
  alone([] {
    std::array parts{iovec{block.data(), 1000}, iovec{&block[1000], 500'000},
                     iovec{&block[501'000], block.size() - 501'000}};
    msghdr message{};
    message.msg_iov = parts.data(), message.msg_iovlen = parts.size();
    EXPECT(write(pipe_ends[1], block.data(), size) == size &&
           writev(pipe_ends[1], parts.data(), parts.size()) == size);
    EXPECT(pwritev2(pipe_ends[1], parts.data(), parts.size(), -1, 0) == size);
    std::array two{mmsghdr{message, 0}, mmsghdr{message, 0}};
    EXPECT(sendmmsg(sockets[0], two.data(), two.size(), 0) == 2 && two[0].msg_len == size &&
           two[1].msg_len == size);
    EXPECT(send(sockets[0], block.data(), size, 0) == size && sendmsg(sockets[0], &message, 0) == size);
    EXPECT(recv(sockets[0], copy.data(), size, MSG_WAITALL) == size && copy == block);
    std::array<mmsghdr, 20> empty{};
    EXPECT(recvmmsg(packets[0], empty.data(), empty.size(), 0, nullptr) == 20);
    EXPECT(getrandom(copy.data(), size / 8, 0) == size / 8);
    churn();
  });
  close(pipe_ends[1]);
  expect_success(reader);
}

// Two stacks share a mapping, with no guard that shows in it. A thread waits near the end of the upper one.
void wait_near_end_of_stack() {
  constexpr size_t kSize = 256 << 10;
  static auto* const stacks = static_cast<char*>(
      mmap(nullptr, 2 * kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  const auto wait_deep = [](void*) -> void* {
    const auto wait = opaque(pause);  // Binding it late would take more stack than is left.
    opaque(alloca(static_cast<char*>(__builtin_frame_address(0)) - (stacks + kSize) - 2048));
    for (;;) wait();
  };
  pthread_attr_t attributes;
  pthread_t thread{};
  EXPECT(pthread_attr_init(&attributes) == 0 &&
         pthread_attr_setstack(&attributes, stacks + kSize, kSize) == 0 &&
         pthread_create(&thread, &attributes, wait_deep, nullptr) == 0);
  alone([] { wait_in_poll(), EXPECT(std::count(stacks, stacks + kSize, 0) == kSize); });
}

// One block from each function that the allocator has, and from a pointer that was copied at the start.
void use_every_function() {
  static void* (*copied)(size_t);
  static void (*copied_free)(void*);
  copied = opaque(malloc), copied_free = opaque(free);
  alone([] {
    constexpr std::align_val_t kAligned{64};
    opaque(copied_free)(opaque(copied)(5'000));
    operator delete(opaque(operator new(10'000, std::nothrow)), std::nothrow);
    operator delete(opaque(operator new(20'000, kAligned, std::nothrow)), kAligned, std::nothrow);
    operator delete[](opaque(operator new[](40'000, kAligned, std::nothrow)), 40'000, kAligned);
    for (const auto& [make, release] :
         {std::pair{"mallocx", "dallocx"}, {"tc_malloc", "tc_free"}, {"mi_malloc", "mi_free"}}) {
      static void* const program = dlopen(nullptr, RTLD_NOW);
      if (dlsym(program, make) == nullptr) continue;
      reinterpret_cast<void (*)(void*, int)>(dlsym(program, release))(
          reinterpret_cast<void* (*)(size_t, int)>(dlsym(program, make))(80'000, 0), 0);
    }
    usleep(5000);
  });
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 2) stop_file = argv[2];
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  return run_scenario(
      argc, argv,
      {{"crowd", crowd},
       {"churn", watch_clock},
       {"compute", [] { alone(compute); }},
       {"sleep", [] { alone(wait_in_sleep); }},
       {"poll", [] { alone(wait_in_poll); }},
       {"epoll", [] { alone(wait_in_epoll); }},
       {"condition", [] { alone(wait_on_condition); }},
       {"sigwait", [] { alone(wait_for_signal); }},
       {"signals", [] { alone(take_signal); }},
       {"epoll-once", wait_once<long_epoll, 3, true>},
       {"sigwait-once", wait_once<long_sigwait, 2, false>},
       {"no-restart", [] { forbid(SYS_restart_syscall), alone([] { EXPECT(usleep(500'000) == 0); }); }},
       {"timed-socket", wait_on_socket},
       {"transfers", transfer_blocks},
       {"full-stack", wait_near_end_of_stack},
       {"every-function", use_every_function},
       {"on-request", work_on_request},
       {"leak", serve<true>},
       {"cache", serve<false>},
       {"workers", fork_workers},
       {"deadly-filter", [] { forbid(SYS_socketpair), alone(wait_in_sleep); }},
       {"harmless-filter", [] { forbid(SYS_reboot), alone(wait_in_sleep); }},
       {"sandboxes", [] { prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), alone(fork_sandbox); }},
       {"nested-fork", fork_during_fork},
       {"loader-error", keep_loader_error},
       {"two-parts", receive_in_two_parts},
       {"small-pages", hold_small_pages},
       {"undumpable", [] { prctl(PR_SET_DUMPABLE, 0), alone(wait_in_sleep); }},
       {"in-loader", stay_in_loader},
       {"in-handler", stay_in_handler<false>},
       {"after-pause", stay_in_handler<true>}});
}
