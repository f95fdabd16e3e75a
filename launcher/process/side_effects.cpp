#include "launcher/process/side_effects.h"

#include <fcntl.h>
#include <seccomp.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <optional>

#include "support/error.h"
#include "support/file.h"

namespace allocswap {
namespace {

struct Rule {
  const char* calls;
  const char* effect;  // Null for opening a file, which depends on the file.
  std::optional<scmp_arg_cmp> condition = std::nullopt;
};

constexpr scmp_arg_cmp has_bits(unsigned argument, uint64_t bits, uint64_t mask = 0) {
  return {argument, SCMP_CMP_MASKED_EQ, mask | bits, bits};
}

constexpr const char* kLocks = "takes a lock";
constexpr std::array kRules{
    Rule{"open", nullptr, has_bits(1, O_WRONLY)},
    Rule{"open", nullptr, has_bits(1, O_RDWR)},
    Rule{"open", nullptr, has_bits(1, O_CREAT)},
    Rule{"openat", nullptr, has_bits(2, O_WRONLY)},
    Rule{"openat", nullptr, has_bits(2, O_RDWR)},
    Rule{"openat", nullptr, has_bits(2, O_CREAT)},
    Rule{"creat openat2", nullptr},
    Rule{"rename renameat renameat2 unlink unlinkat rmdir", "renames or removes files"},
    Rule{"mkdir mkdirat mknod mknodat link linkat symlink symlinkat", "creates files"},
    Rule{"truncate chmod fchmod fchmodat chown fchown lchown fchownat utime utimes utimensat futimesat "
         "setxattr "
         "lsetxattr fsetxattr removexattr lremovexattr fremovexattr mount umount2",
         "changes files"},
    Rule{"flock", kLocks},
    Rule{"fcntl", kLocks, has_bits(1, F_SETLK, 0xffff)},
    Rule{"fcntl", kLocks, has_bits(1, F_SETLKW, 0xffff)},
    Rule{"fcntl", kLocks, has_bits(1, F_OFD_SETLK, 0xffff)},
    Rule{"fcntl", kLocks, has_bits(1, F_OFD_SETLKW, 0xffff)},
    Rule{"bind connect listen sendmsg sendmmsg", "uses a socket"},
    Rule{"sendto", "uses a socket", scmp_arg_cmp{4, SCMP_CMP_NE, 0, 0}},
    Rule{"shmget semget msgget mq_open", "shares memory or queues with other programs"},
    Rule{"setsid setpgid", "starts a process group, which we could not stop with the rest"},
    Rule{"io_uring_setup ptrace", "does work that we cannot trace"},
};

// A device such as /dev/null is harmless, and so are the pipes that it got from us.
std::string effect_of_opening(pid_t thread, int64_t descriptor) {
  const std::string link = cat("/proc/", thread, "/fd/", descriptor);
  const std::string path = read_link(link);
  struct stat status {};
  if (stat(link.c_str(), &status) != 0) return "opens a file that we cannot identify";
  const bool harmless = S_ISCHR(status.st_mode) || path.starts_with("pipe:") || path.starts_with("/proc/");
  return harmless ? "" : cat("writes ", path);
}

}  // namespace

bool SideEffectTracer::attach(pid_t child) {
  constexpr long kOptions = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK |
                            PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL;
  return ptrace(PTRACE_SEIZE, child, nullptr, kOptions) == 0;
}

// A writable shared mapping of a file needs no rule, since the file was first opened for writing.
bool SideEffectTracer::install_filter() {
  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
  bool ready = filter != nullptr &&
               seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_TRACE(kRules.size() - 1)) == 0;
  for (uint32_t index = 0; ready && index < kRules.size(); ++index) {
    const Rule& rule = kRules[index];
    for (const std::string& call : split(rule.calls, " ")) {
      ready = ready && seccomp_rule_add_array(
                           filter, SCMP_ACT_TRACE(index), seccomp_syscall_resolve_name(call.c_str()),
                           rule.condition ? 1 : 0, rule.condition ? &*rule.condition : nullptr) == 0;
    }
  }
  ready = ready && seccomp_load(filter) == 0;
  seccomp_release(filter);
  return ready;
}

void SideEffectTracer::on_stop(pid_t thread, int wait_status) {
  const int event = wait_status >> 16;
  const bool is_call_exit = WSTOPSIG(wait_status) == (SIGTRAP | 0x80);
  __ptrace_syscall_info info{};
  if ((event == PTRACE_EVENT_SECCOMP || is_call_exit) && finding_.empty()) {
    if (ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof info, &info) <= 0)
      finding_ = "does work that we cannot trace";
  }
  if (info.op == PTRACE_SYSCALL_INFO_SECCOMP) {
    rules_in_progress_[thread] = std::min<size_t>(info.seccomp.ret_data, kRules.size() - 1);
    ptrace(PTRACE_SYSCALL, thread, nullptr, nullptr);
    return;
  }
  // A failed call changed nothing. libc tries to connect to nscd, for one, in many programs.
  if (info.op == PTRACE_SYSCALL_INFO_EXIT &&
      (info.exit.rval >= 0 || info.exit.rval == -EINPROGRESS || info.exit.rval == -EEXIST)) {
    const Rule& rule = kRules[rules_in_progress_[thread]];
    finding_ = rule.effect != nullptr ? rule.effect : effect_of_opening(thread, info.exit.rval);
  }
  const long passed_on = event == 0 && !is_call_exit ? WSTOPSIG(wait_status) : 0;
  ptrace(PTRACE_CONT, thread, nullptr, passed_on);
}

}  // namespace allocswap
