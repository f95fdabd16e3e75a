#include "launcher/attach/call_filter.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>

#include "launcher/attach/refusal.h"
#include "launcher/attach/system_calls.h"
#include "launcher/system/process_tree.h"
#include "launcher/system/spawn.h"
#include "support/file.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

// What the loader, an allocator and the recorder may call, with the arguments that filters look at. None of
// them does anything.
constexpr std::array<std::array<long, 5>, 27> kTrialCalls{{
    {SYS_socketpair, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC},
    {SYS_recvmsg, -1},
    {SYS_close, -1},
    {SYS_openat, AT_FDCWD, 0, O_RDONLY | O_CLOEXEC},
    {SYS_read, -1},
    {SYS_pread64, -1},
    {SYS_lseek, -1},
    {SYS_fstat, -1},
    {SYS_newfstatat, -1},
    {kReadLinkCall},
    {SYS_getcwd},
    {SYS_brk},
    {SYS_mmap, 0, 0, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_DENYWRITE},
    {SYS_mmap, 0, 0, PROT_READ | PROT_WRITE, MAP_SHARED},
    {SYS_mprotect, 0, 0, PROT_READ | PROT_WRITE},
    {SYS_mremap, 0, 0, 0, MREMAP_MAYMOVE},
    {SYS_munmap},
    {SYS_munlock},
    {SYS_madvise, 0, 0, MADV_WIPEONFORK},
    {SYS_prctl, PR_GET_THP_DISABLE},
    {SYS_prctl, PR_GET_TSC},
    {SYS_prlimit64, 0, RLIMIT_AS},
    {SYS_futex, 0, FUTEX_WAKE_PRIVATE},
    {SYS_nanosleep},
    {SYS_rt_sigprocmask},
    {SYS_getpid},
    {SYS_getppid},
}};

}  // namespace

bool has_own_call_filters(pid_t process) {
  const long count = status_number(process, "Seccomp_filters");
  // Every thread will run our code.
  for (const std::string& name : list_directory(cat("/proc/", process, "/task"))) {
    const auto thread = static_cast<pid_t>(to_number(name).value_or(0));
    if (status_number(thread, "Seccomp_filters") > count ||
        status_number(thread, "Seccomp") == SECCOMP_MODE_STRICT)
      throw Refusal{Refusal::kSystemCallFilter};
  }
  const auto mounts = [](pid_t pid) { return read_link(cat("/proc/", pid, "/ns/mnt")); };
  return status_number(process, "Seccomp") != 0 &&
         (count == 0 || count != status_number(getpid(), "Seccomp_filters") ||
          mounts(process) != mounts(getpid()));
}

std::optional<Strings> read_call_filters(pid_t thread) {
  for (Strings filters;;) {
    std::string program(BPF_MAXINSNS * sizeof(sock_filter), '\0');
    const long length = ptrace(PTRACE_SECCOMP_GET_FILTER, thread, filters.size(), program.data());
    if (length < 0) return errno == ENOENT ? std::optional(filters) : std::nullopt;
    filters.push_back(program.substr(0, length * sizeof(sock_filter)));
  }
}

// One at a time, since a filter may forbid the adding of another.
bool would_survive(const Strings& filters) {
  return std::all_of(filters.begin(), filters.end(), [](std::string filter) {
    return wait_for(start_child([&] {
             const sock_fprog program{static_cast<unsigned short>(filter.size() / sizeof(sock_filter)),
                                      reinterpret_cast<sock_filter*>(filter.data())};
             prctl(PR_SET_DUMPABLE, 0);
             if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
                 prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
               _exit(1);
             for (const auto& [number, first, second, third, fourth] : kTrialCalls)
               syscall(number, first, second, third, fourth, 0, 0);
           })) == 0;
  });
}

}  // namespace allocswap
