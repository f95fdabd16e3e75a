// Each scenario is a way in which some preloaded allocator or profiler has broken a program.
// All pass on plain glibc. Run it in the folder of its plugins.
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cfenv>
#include <csignal>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "check.h"
#include "machine_code.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): glibc's name.
extern "C" void* __libc_malloc(size_t);

namespace {

void churn(int rounds = 3000) {
  for (int round = 0; round < rounds; ++round) free(opaque(malloc(1 + round % 3000)));
}

size_t too_much() { return opaque(SIZE_MAX / 2 - 100'000); }

void expect_clean_exit(pid_t child) {
  int status = -1;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

void fork_and_wait() {
  const pid_t child = fork();
  child == 0 ? _exit(0) : expect_clean_exit(child);
}

void whole_family() {
  for (void* block : {pvalloc(100), valloc(100), memalign(opaque(48), 100), aligned_alloc(64, 100),
                      reallocarray(nullptr, 10, 10), __libc_malloc(100), static_cast<void*>(strdup("text")),
                      static_cast<void*>(realpath(".", nullptr)), malloc(0)}) {
    EXPECT(opaque(block) != nullptr);
    free(realloc(block, 5000));
  }
  EXPECT(malloc_usable_size(pvalloc(100)) >= 4096 && malloc_usable_size(nullptr) == 0);
}

void failures_set_errno() {
  const auto fails = [](void* block) {
    return opaque(block) == nullptr && std::exchange(errno, 0) == ENOMEM;
  };
  void* kept = std::memset(malloc(100), 7, 100);
  errno = 0;
  EXPECT(fails(malloc(too_much())));
  // In a plain swap these two are the backend's own, and some leave errno alone for such a size.
  const bool unrouted = std::getenv("ALLOCSWAP_RECORDING") == nullptr;
  if (unrouted) errno = ENOMEM;
  EXPECT(fails(calloc(too_much(), 8)));
  if (unrouted) errno = ENOMEM;
  EXPECT(fails(realloc(opaque(kept), too_much())));
  EXPECT(fails(reallocarray(opaque(kept), too_much(), 8)));
  EXPECT(fails(memalign(64, too_much())));
  EXPECT(fails(pvalloc(opaque(SIZE_MAX - 5))));
  void* untouched = kept;
  EXPECT(posix_memalign(&untouched, 24, 10) == EINVAL && untouched == kept);
  EXPECT(static_cast<char*>(kept)[99] == 7);
  errno = EDOM;
  churn();
  free(kept);
  EXPECT(errno == EDOM);
}

void failed_new() {
  static int handled = 0;
  for (const bool aligned : {false, true}) {
    handled = 0;
    std::set_new_handler([] {
      if (++handled == 3) std::set_new_handler(nullptr);
    });
    try {
      opaque(aligned ? operator new[](too_much(), std::align_val_t{64}) : operator new(too_much()));
      EXPECT(!"it throws");
    } catch (const std::bad_alloc&) {
      EXPECT(handled == 3);
    }
  }
  EXPECT(opaque(operator new(too_much(), std::nothrow)) == nullptr);
}

void thread_lifetimes() {
  pthread_key_t key{};
  pthread_key_create(&key, [](void* block) {
    free(block);
    churn(10);
  });
  pthread_attr_t small_stack;
  pthread_attr_init(&small_stack);
  pthread_attr_setstacksize(&small_stack, 32 << 10);
  for (int round = 0; round < 200; ++round) {
    pthread_t thread{};
    const auto body = [](void* its_key) -> void* {
      thread_local std::string kept(100, 'x');
      pthread_setspecific(*static_cast<pthread_key_t*>(its_key), malloc(kept.size()));
      return nullptr;
    };
    EXPECT(pthread_create(&thread, &small_stack, body, &key) == 0);
    pthread_join(thread, nullptr);
  }
}

void fork_under_load() {
  // No thread's cache has blocks this large, so each takes a lock.
  const auto churn_large = [] {
    for (int round = 0; round < 100; ++round) free(opaque(malloc(300'000)));
  };
  std::atomic<bool> done = false;
  std::vector<std::jthread> threads(3);
  for (auto& thread : threads) {
    thread = std::jthread([&] {
      while (!done) churn(100), churn_large();
    });
  }
  for (int round = 0; round < 15; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(30);
      churn(200), churn_large();
      _exit(0);
    }
    expect_clean_exit(child);
  }
  done = true;
}

// getline allocates under its stream's lock, and fflush waits for that under the lock of all streams.
void fork_beside_streams() {
  std::atomic<bool> done = false;
  const auto read_lines = [&] {
    const std::string text(400'000, 'x');
    std::FILE* file = fmemopen(const_cast<char*>(text.data()), text.size(), "r");
    for (size_t size = 0; !done; std::rewind(file), usleep(100)) {
      char* line = nullptr;
      EXPECT(getline(&line, &size, file) > 0);
      free(line);
    }
    std::fclose(file);
  };
  const std::jthread one(read_lines), other(read_lines), flusher([&] {
    while (!done) std::fflush(nullptr), usleep(100);
  });
  for (int round = 0; round < 60; ++round) fork_and_wait();
  done = true;
}

// These are registered before any library has started.
bool handlers_allocate = false;
void register_early_handlers() {
  constexpr auto kHandler = [] { handlers_allocate ? free(opaque(malloc(300'000))) : void(); };
  pthread_atfork(kHandler, kHandler, kHandler);
}
[[gnu::used, gnu::section(".preinit_array")]] void (*const before_libraries)() = register_early_handlers;

void fork_handlers_allocate() {
  handlers_allocate = true;
  std::thread(fork_and_wait).join();
}

void fork_in_signal_handler() {
  static std::atomic<int> forks = 0;
  static constexpr itimerval kSoon{{}, {0, 200}};
  std::signal(SIGALRM, [](int) { fork_and_wait(), ++forks, setitimer(ITIMER_REAL, &kSoon, nullptr); });
  setitimer(ITIMER_REAL, &kSoon, nullptr);
  while (forks < 60) free(opaque(malloc(300'000)));
  alarm(0);
}

// As through a base that has no virtual destructor.
void wrong_sized_delete() {
  for (int round = 0; round < 20; ++round) {
    std::vector<std::pair<char*, size_t>> blocks;
    for (size_t index = 0; index < 400; ++index) {
      const size_t size = index % 50 == 0 ? 300'000 : index % 2 == 0 ? 40'000 : 8;
      void* block = index % 3 == 0 ? operator new (size, std::align_val_t{32}) : operator new(size);
      EXPECT(malloc_usable_size(block) < 2 * size + 100);
      blocks.emplace_back(static_cast<char*>(std::memset(block, 1, size)), index);
    }
    for (const auto& [block, index] : blocks)
      index % 3 == 0 ? operator delete (block, 8, std::align_val_t{32}) : operator delete(block, 8);
  }
}

void resize_to_nothing() {
  EXPECT(opaque(realloc(opaque(malloc(100)), opaque(0))) == nullptr);
  EXPECT(opaque(realloc(opaque<void*>(nullptr), opaque(0))) != nullptr);
}

void fork_without_handlers() {
  const pid_t child = _Fork();
  churn();
  if (child == 0) _exit(0);
  expect_clean_exit(child);
  const pid_t borrower = vfork();  // NOLINT(clang-analyzer-security.insecureAPI.vfork)
  if (borrower == 0) _exit(execl("/bin/true", "true", nullptr));
  expect_clean_exit(borrower);
  churn();
}

void closes_descriptors() {
  close_range(3, ~0U, 0);
  std::array<int, 2> ends{};
  EXPECT(pipe2(ends.data(), O_NONBLOCK) == 0 && write(ends[1], "mine", 4) == 4);
  std::thread(churn, 20'000).join();
  std::array<char, 16> text{};
  EXPECT(read(ends[0], text.data(), text.size()) == 4 && dup(0) == 5);
}

void drops_privileges() {
  if (geteuid() == 0) EXPECT(chroot("/usr/share") == 0 && setuid(65534) == 0);
  EXPECT(chdir("/") == 0);
  clearenv();
  const pid_t child = fork();
  churn();
  if (child == 0) _exit(0);
  expect_clean_exit(child);
}

void loader_lock() {
  std::jthread other(churn, 100'000);
  for (int round = 0; round < 200; ++round) {
    dl_iterate_phdr([](dl_phdr_info*, size_t, void*) { return churn(5), 0; }, nullptr);
  }
}

// The plugins are found through our RUNPATH, use TLS, and throw.
void plugins() {
  for (int round = 0; round < 40; ++round) {
    void* plugin = dlopen(round % 2 == 0 ? "libplugin_a.so" : "libplugin_b.so", RTLD_NOW);
    EXPECT(plugin != nullptr);
    std::thread([&] { free(reinterpret_cast<void* (*)()>(dlsym(plugin, "plugin_entry"))()); }).join();
    dlclose(plugin);
  }
}

void other_stacks() {
  static std::array<char, 64 << 10> stack;
  const stack_t alternate{stack.data(), 0, stack.size()};
  struct sigaction action {};
  action.sa_handler = [](int) { churn(); };
  action.sa_flags = SA_ONSTACK;
  EXPECT(sigaltstack(&alternate, nullptr) == 0 && sigaction(SIGUSR1, &action, nullptr) == 0 &&
         raise(SIGUSR1) == 0);
  ucontext_t home;
  ucontext_t away;
  getcontext(&away);
  away.uc_stack = alternate;
  away.uc_link = &home;
  makecontext(
      &away, [] { churn(); }, 0);
  swapcontext(&home, &away);
  churn();
}

// A page that faults lies below the stack. The same calls on our own stack have taken each allocator's slow
// path.
void tiny_stack() {
  const size_t page = getpagesize();
  auto* pages =
      static_cast<char*>(mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  EXPECT(mprotect(pages, page, PROT_NONE) == 0);
  free(opaque(malloc(50)));
  ucontext_t home;
  ucontext_t away;
  getcontext(&away);
  away.uc_stack = {pages + page, 0, allocswap::processor::kCallsPush ? 1280U : 1536U};
  away.uc_link = &home;
  makecontext(
      &away, [] { free(opaque(malloc(50))); }, 0);
  swapcontext(&home, &away);
}

// The second coroutine inherits a frame pointer into the first one's stack, which lies just above and is
// gone.
void stack_of_parent_is_gone() {
  constexpr size_t kSize = std::max<size_t>(8192, allocswap::processor::kLargestPage);
  static auto* const stacks = static_cast<char*>(
      mmap(nullptr, 2 * kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  static ucontext_t home, parent, child;
  static const auto prepare = [](ucontext_t& context, char* stack, void (*body)()) {
    getcontext(&context);
    context.uc_stack = {stack, 0, kSize};
    context.uc_link = &home;
    makecontext(&context, body, 0);
    set_frame_pointer(context, stacks + kSize + 64);
  };
  churn();
  for (const bool parent_lives : {true, false}) {
    prepare(parent, stacks + kSize, [] { churn(10); });
    parent_lives ? swapcontext(&home, &parent) : munmap(stacks + kSize, kSize);
    prepare(child, stacks, [] { churn(10); });
    swapcontext(&home, &child);
  }
}

void floating_point_state() {
  churn();
  std::feclearexcept(FE_ALL_EXCEPT);
  churn(50'000);
  EXPECT(std::fetestexcept(FE_ALL_EXCEPT) == 0);
  std::fesetround(FE_UPWARD);
  feenableexcept(FE_ALL_EXCEPT);
  const int trapping = fegetexcept();  // Few Arm processors can trap.
  churn(50'000);
  EXPECT(std::fegetround() == FE_UPWARD && fegetexcept() == trapping);
}

// The other allocators read the clock themselves.
void clock_turned_off() {
  if (dlsym(RTLD_DEFAULT, "mi_version") != nullptr || dlsym(RTLD_DEFAULT, "nallocx") != nullptr) return;
  void* timed = opaque(malloc(10));
  EXPECT(prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0);
  free(timed);
  churn();
}

void heap_statistics() {
  const auto in_use = [] { return static_cast<double>(mallinfo2().uordblks + mallinfo2().hblkhd); };
  std::vector<void*> blocks(20'000);
  const double before = in_use();
  for (void*& block : blocks) block = opaque(malloc(1000));
  // mimalloc 3 tells only what it has committed.
  auto* mimalloc_version = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "mi_version"));
  const bool is_exact = mimalloc_version == nullptr || mimalloc_version() < 300;
  EXPECT(is_exact ? in_use() - before > 19.5e6 && in_use() - before < 22e6 : in_use() > 19.5e6);
  const auto narrow = reinterpret_cast<struct mallinfo (*)()>(dlsym(RTLD_DEFAULT, "mallinfo"))();
  EXPECT(narrow.uordblks > 19.5e6 && narrow.arena == narrow.uordblks + narrow.fordblks);
  std::thread([&] { EXPECT(in_use() > 19.5e6 && mallopt(M_ARENA_MAX, 2) == 1); }).join();
}

// glibc sets up its heap at the first such call, with no lock.
void first_calls_in_threads() {
  for (int round = 0; round < 30; ++round) {
    const pid_t child = fork();
    if (child != 0) {
      expect_clean_exit(child);
      continue;
    }
    std::atomic<int> arrived = 0;
    const auto work = [&] {
      for (++arrived; arrived < 2;) sched_yield();
      round % 2 == 0 ? mallopt(M_ARENA_MAX, 2) : malloc_info(0, std::tmpfile());
    };
    { const std::jthread one(work), other(work); }
    _exit(0);
  }
}

void runs_out_of_memory() {
  const rlimit limit{size_t{2} << 30, size_t{2} << 30};
  EXPECT(setrlimit(RLIMIT_AS, &limit) == 0);
  for (int blocks = 0; opaque(malloc(16 << 20)) != nullptr; ++blocks) EXPECT(blocks < 1000);
  for (int blocks = 0; blocks < 2000; ++blocks) opaque(malloc(100));
}

void changes_environment() {
  for (int index = 0; index < 400; ++index) setenv(("VARIABLE_" + std::to_string(index)).c_str(), "value", 1);
  churn();
  EXPECT(std::system("bash -c 'x=$(echo a); test $x = a'") == 0);
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {
                          {"whole-family", whole_family},
                          {"errno", failures_set_errno},
                          {"failed-new", failed_new},
                          {"thread-lifetimes", thread_lifetimes},
                          {"fork-under-load", fork_under_load},
                          {"fork-beside-streams", fork_beside_streams},
                          {"fork-handlers-allocate", fork_handlers_allocate},
                          {"fork-in-signal-handler", fork_in_signal_handler},
                          {"wrong-sized-delete", wrong_sized_delete},
                          {"resize-to-nothing", resize_to_nothing},
                          {"fork-without-handlers", fork_without_handlers},
                          {"closes-descriptors", closes_descriptors},
                          {"drops-privileges", drops_privileges},
                          {"loader-lock", loader_lock},
                          {"plugins", plugins},
                          {"other-stacks", other_stacks},
                          {"tiny-stack", tiny_stack},
                          {"stack-of-parent-is-gone", stack_of_parent_is_gone},
                          {"floating-point-state", floating_point_state},
                          {"clock-turned-off", clock_turned_off},
                          {"heap-statistics", heap_statistics},
                          {"first-calls-in-threads", first_calls_in_threads},
                          {"out-of-memory", runs_out_of_memory},
                          {"changes-environment", changes_environment},
                      });
}
