#include "launcher/attach/call_filter.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "kernel/call_filter.h"
#include "launcher/attach/refusal.h"
#include "launcher/system/process_tree.h"
#include "launcher/system/spawn.h"
#include "shim/loader/settings.h"
#include "support/file.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

// Those of a visit and of the loader, beside the recorder's.
constexpr auto kCallsOfVisit = std::to_array<SystemCall>({
    {SYS_restart_syscall},
    {SYS_socketpair, {AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC}},
    {SYS_recvmsg},
    {SYS_close},
    {SYS_openat, {AT_FDCWD, 0, O_RDONLY | O_CLOEXEC}},
    {SYS_read},
    {SYS_pread64},
    {SYS_lseek},
    {SYS_fstat},
    {SYS_newfstatat},
    {SYS_readlinkat},
    {SYS_getcwd},
    {SYS_brk},
    {SYS_mmap, {0, 0, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_DENYWRITE}},
    {SYS_mmap, {0, 0, PROT_READ | PROT_WRITE, MAP_SHARED}},
    {SYS_mprotect, {0, 0, PROT_READ | PROT_WRITE}},
    {SYS_mprotect, {0, 0, PROT_READ | PROT_WRITE | PROT_EXEC}},
    {SYS_munlock},
    {SYS_madvise, {0, 0, MADV_WIPEONFORK}},
    {SYS_madvise, {0, 0, MADV_DONTNEED}},
    {SYS_madvise, {0, 0, settings::kPopulateWrite}},
    {SYS_madvise, {0, 0, settings::kPopulateRead}},
    {SYS_prctl, {PR_GET_TSC}},
    {SYS_prlimit64, {0, RLIMIT_AS}},
    {SYS_nanosleep},
    {SYS_rt_sigreturn},
});

// Empty, with errno set, past the last one or if the kernel does not show them to us.
std::vector<sock_filter> read_filter(pid_t thread, size_t index) {
  std::vector<sock_filter> rules(BPF_MAXINSNS);
  rules.resize(std::max(ptrace(PTRACE_SECCOMP_GET_FILTER, thread, index, rules.data()), 0L));
  return rules;
}

// The kernel shows a filter only of a thread that is stopped, so this is tried on one of our own.
bool can_read_filters() {
  const pid_t child = start_child([] {
    sock_filter allow_all BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
    const sock_fprog program{1, &allow_all};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
    if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) == 0) raise(SIGSTOP);
  });
  if (const int status = wait_for(child); !WIFSTOPPED(status)) return false;
  const bool can = !read_filter(child, 0).empty();
  kill(child, SIGKILL);
  wait_for(child);
  return can;
}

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
  if (status_number(process, "Seccomp") == 0 ||
      (count != 0 && count == status_number(getpid(), "Seccomp_filters") &&
       mounts(process) == mounts(getpid())))
    return false;
  static const bool can_read = can_read_filters();
  if (!can_read) throw Refusal{Refusal::kUnreadableFilter};
  return true;
}

bool filters_allow_visit(pid_t thread) {
  for (size_t index = 0;; ++index) {
    const std::vector<sock_filter> filter = read_filter(thread, index);
    if (filter.empty()) return errno == ENOENT;
    for (const auto calls : {std::span<const SystemCall>(kCallsOfVisit), calls_of_recorder()}) {
      if (!std::all_of(calls.begin(), calls.end(),
                       [&](const SystemCall& call) { return survives(call, filter); }))
        return false;
    }
  }
}

}  // namespace allocswap
