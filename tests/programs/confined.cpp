// Programs that restrict themselves, or end in an unusual way. Each behaves the same with no preload.
#include <dlfcn.h>
#include <glob.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <fstream>
#include <set>
#include <string>
#include <thread>

#include "filters.h"
#include "processor/processor.h"

extern "C" int capset(cap_user_header_t, cap_user_data_t);

namespace {

char** command = nullptr;

template <int Side>
[[gnu::noinline]] void descend(unsigned turns, int depth) {
  if (depth == 0) return void(opaque(malloc(32 + Side)));
  turns % 2 == 0 ? descend<0>(turns / 2, depth - 1) : descend<1>(turns / 2, depth - 1);
  opaque(depth);
}

// Every table of a recorder must grow, here and in a child. Then the rest of the command line runs.
void work_and_go_on() {
  const pid_t child = fork();
  for (unsigned turns = 0; turns < 20'000; ++turns) descend<0>(turns, 14);
  if (child == 0) _exit(0);
  int status = -1;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
  usleep(30'000);
  if (*command != nullptr) _exit(execv(*command, command));
}

// What this program, the loader, libc and the allocators need.
void allow_little(long (*install)(const sock_fprog*)) {
  install_filter(
      {
          SYS_execve,
          SYS_exit_group,
          SYS_brk,
          SYS_mmap,
          SYS_munmap,
          SYS_mprotect,
          SYS_madvise,
          SYS_openat,
          SYS_close,
          SYS_read,
          SYS_pread64,
          SYS_write,
          SYS_fstat,
          SYS_newfstatat,
          SYS_statx,
          SYS_set_tid_address,
          SYS_set_robust_list,
          SYS_rseq,
          SYS_prlimit64,
          SYS_getrandom,
          SYS_futex,
          SYS_clone,
          SYS_wait4,
          SYS_clock_nanosleep,
          SYS_clock_gettime,
          SYS_getcpu,
          SYS_rt_sigprocmask,
#ifdef __x86_64__
          SYS_arch_prctl,
          SYS_access,
#else
          SYS_faccessat,
#endif
      },
      SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS, install);
  work_and_go_on();
}

long by_libcs_handle(const sock_fprog* program) {
  return reinterpret_cast<int (*)(int, ...)>(dlsym(dlopen("libc.so.6", RTLD_NOW), "prctl"))(
      PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program);
}

void enter_strict_mode() {
  free(opaque(malloc(100)));
  EXPECT(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
  free(opaque(malloc(100)));
  syscall(SYS_exit, 0);
}

// For each thread, the lines of its status that start with one of the names.
std::vector<std::string> status_of_threads(std::initializer_list<const char*> names) {
  glob_t threads{};
  EXPECT(glob("/proc/self/task/*/status", 0, nullptr, &threads) == 0);
  std::vector<std::string> found(threads.gl_pathc);
  for (size_t index = 0; index < threads.gl_pathc; ++index) {
    std::ifstream status(threads.gl_pathv[index]);
    for (std::string line; std::getline(status, line);) {
      for (const char* name : names) found[index] += line.starts_with(name) ? line : "";
    }
  }
  return found;
}

size_t kinds_of_privilege() {
  const auto all = status_of_threads({"Uid", "Gid", "Cap", "NoNewPrivs", "Seccomp"});
  return std::set(all.begin(), all.end()).size();
}

void print_threads() { std::printf("%zu\n", status_of_threads({}).size()); }

void expect_alike(long result) {
  EXPECT(result == 0 && kinds_of_privilege() == 1);
  print_threads();
}

void drop_capabilities() {
  __user_cap_header_struct which{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> none{};
  expect_alike(capset(&which, none.data()));
}

void drop_root_unseen() {
  EXPECT(allocswap::processor::bare_system_call(SYS_setresuid, 65534, 65534, 65534, 0, 0) == 0);
  while (kinds_of_privilege() > 1) usleep(10'000);
}

void change_user_in_handler() {
  static volatile sig_atomic_t changes = 0;
  std::signal(SIGALRM, [](int) {
    EXPECT(setuid(getuid()) == 0);
    changes = changes + 1;
  });
  ualarm(2000, 2000);
  for (size_t size = 0; changes < 100; ++size) free(opaque(malloc(40'000 + size % 20'000)));
}

// Ours have last been started by a thread with no capabilities.
void change_user_after_humble_thread() {
  std::thread([] {
    __user_cap_header_struct which{_LINUX_CAPABILITY_VERSION_3, 0};
    EXPECT(capset(&which, std::array<__user_cap_data_struct, 2>{}.data()) == 0);
  }).join();
  expect_alike(setuid(65534));
}

void daemonize() {
  const pid_t child = fork();
  if (child != 0) return void(waitpid(child, nullptr, 0));
  EXPECT(daemon(0, 1) == 0 && close_range(3, ~0U, 0) == 0);
  print_threads();
}

// The last thread runs the handlers of exit.
void end_with_worker() {
  static thread_local bool is_programs = false;
  static const pthread_t main_thread = pthread_self();
  std::atexit([] { _exit(is_programs ? 7 : 1); });
  is_programs = true;
  std::thread([] { is_programs = true, pthread_join(main_thread, nullptr); }).detach();
  pthread_exit(nullptr);
}

void end_by_filter() {
  install_filter({SYS_acct}, SECCOMP_RET_KILL_THREAD, SECCOMP_RET_ALLOW);
  syscall(SYS_acct, nullptr);
}

long kib_of(const char* field) {
  return std::atol(status_of_threads({field})[0].c_str() + std::strlen(field));
}

// Its argument is the KiB to take before it locks them. With none, it prints its size.
void lock_late() {
  if (*command == nullptr) return void(std::printf("%ld\n", kib_of("VmSize:")));
  opaque(malloc(std::atol(*command) << 10));
  EXPECT(mlock(command, 1) == 0);
  if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0) {
    const int error = errno;
    _exit(kib_of("VmLck:") > 0 ? error : 1);
  }
  EXPECT(kib_of("VmLck:") > std::atol(*command));
}

}  // namespace

int main(int argc, char** argv) {
  command = argv + std::min(argc, 2);
  return run_scenario(
      argc, argv,
      {{"little-by-prctl", [] { allow_little(by_prctl); }},
       {"little-by-seccomp", [] { allow_little(by_seccomp); }},
       {"little-by-handle", [] { allow_little(by_libcs_handle); }},
       {"no-mremap", [] { forbid(SYS_mremap, by_seccomp), work_and_go_on(); }},
       {"no-reboot", [] { forbid(SYS_reboot), work_and_go_on(); }},
       {"failing-access",
        [] {
          install_filter({SYS_faccessat}, SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW), work_and_go_on();
        }},
       {"other-thread", [] { std::thread([] { forbid(SYS_mremap); }).join(), work_and_go_on(); }},
       {"failing-mremap",
        [] { install_filter({SYS_mremap}, SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW), work_and_go_on(); }},
       {"setuid-in-handler", change_user_in_handler},
       {"humble-thread", change_user_after_humble_thread},
       {"strict", enter_strict_mode},
       {"threads", print_threads},
       {"filter", [] { forbid(SYS_reboot), expect_alike(0); }},
       {"no-new-privileges", [] { expect_alike(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)); }},
       {"capset", drop_capabilities},
       {"bounding-set", [] { expect_alike(prctl(PR_CAPBSET_DROP, CAP_CHOWN, 0, 0, 0)); }},
       {"setresuid", [] { expect_alike(syscall(SYS_setresuid, 65534, 65534, 65534)); }},
       {"unseen-setresuid", drop_root_unseen},
       {"daemon", daemonize},
       {"end-with-worker", end_with_worker},
       {"end-of-thread", [] { syscall(SYS_exit, 7); }},
       {"end-by-filter", end_by_filter},
       {"lock-late", lock_late}});
}
