#include "launcher/run/side_effects.h"

#include <fcntl.h>
#include <seccomp.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#include <climits>
#include <span>

#include "support/file.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

using enum SideEffect::Kind;
using Arguments = std::span<const uint64_t, 6>;

struct Rule {
  const char* calls;  // Names, or numbers for the calls that an old libseccomp has no name for.
  SideEffect::Kind effect;
  std::optional<scmp_arg_cmp> condition = std::nullopt;
  bool (*is_harmless)(pid_t thread, Arguments arguments) = nullptr;    // For what the filter cannot see.
  enum Naming { kNone, kByPaths, kByFoldersAndPaths } naming = kNone;  // If it gives a file a new name.
};

constexpr scmp_arg_cmp has_bits(unsigned argument, uint64_t bits, uint64_t mask = 0) {
  return {argument, SCMP_CMP_MASKED_EQ, mask | bits, bits};
}

constexpr scmp_arg_cmp is_not_zero(unsigned argument) { return {argument, SCMP_CMP_NE, 0, 0}; }

bool opens_only_to_read(pid_t thread, Arguments arguments) {
  const long flags = ptrace(PTRACE_PEEKDATA, thread, arguments[2], nullptr);
  return (flags & (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC)) == 0;
}

// The run has a session to itself. A negative number names a group by its leader, and -1 everyone.
bool signals_its_own(pid_t thread, Arguments arguments) {
  const auto target = static_cast<pid_t>(arguments[0]);
  return target == 0 || (target != -1 && getsid(std::abs(target)) == getsid(thread));
}

bool signals_its_own_by_descriptor(pid_t thread, Arguments arguments) {
  const std::string text =
      read_file(cat("/proc/", thread, "/fdinfo/", static_cast<int>(arguments[0]))).value_or("");
  const size_t field = text.find("\nPid:");
  return field != std::string::npos &&
         getsid(static_cast<pid_t>(std::strtol(&text[field + 5], nullptr, 10))) == getsid(thread);
}

constexpr std::array kRules{
    Rule{"open", kWritesFile, has_bits(1, O_WRONLY)},
    Rule{"open", kWritesFile, has_bits(1, O_RDWR)},
    Rule{"open", kWritesFile, has_bits(1, O_CREAT)},
    Rule{"open", kWritesFile, has_bits(1, O_TRUNC)},
    Rule{"openat", kWritesFile, has_bits(2, O_WRONLY)},
    Rule{"openat", kWritesFile, has_bits(2, O_RDWR)},
    Rule{"openat", kWritesFile, has_bits(2, O_CREAT)},
    Rule{"openat", kWritesFile, has_bits(2, O_TRUNC)},
    Rule{"creat", kWritesFile},
    Rule{"openat2", kWritesFile, std::nullopt, opens_only_to_read},
    Rule{.calls = "rename", .effect = kRemovesFiles, .naming = Rule::kByPaths},
    Rule{.calls = "renameat renameat2", .effect = kRemovesFiles, .naming = Rule::kByFoldersAndPaths},
    Rule{"unlink unlinkat rmdir", kRemovesFiles},
    Rule{.calls = "link", .effect = kCreatesFiles, .naming = Rule::kByPaths},
    Rule{.calls = "linkat", .effect = kCreatesFiles, .naming = Rule::kByFoldersAndPaths},
    Rule{"mkdir mkdirat mknod mknodat symlink symlinkat", kCreatesFiles},
    Rule{"truncate chmod fchmod fchmodat chown fchown lchown fchownat utime utimes utimensat futimesat "
         "setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr mount umount2",
         kChangesFiles},
    Rule{"452 463 466", kChangesFiles},  // fchmodat2, setxattrat and removexattrat, on every processor.
    Rule{"flock", kTakesLock},
    Rule{"fcntl", kTakesLock, has_bits(1, F_SETLK, 0xffff)},
    Rule{"fcntl", kTakesLock, has_bits(1, F_SETLKW, 0xffff)},
    Rule{"fcntl", kTakesLock, has_bits(1, F_OFD_SETLK, 0xffff)},
    Rule{"fcntl", kTakesLock, has_bits(1, F_OFD_SETLKW, 0xffff)},
    Rule{"bind connect listen sendmsg sendmmsg", kUsesSocket},
    Rule{"sendto", kUsesSocket, is_not_zero(4)},
    Rule{"shmget shmat semget semop semtimedop msgget msgsnd msgrcv mq_open", kSharesMemory},
    Rule{"kill tkill rt_sigqueueinfo", kSendsSignal, is_not_zero(1), signals_its_own},
    Rule{"tgkill rt_tgsigqueueinfo", kSendsSignal, is_not_zero(2), signals_its_own},
    Rule{"pidfd_send_signal", kSendsSignal, is_not_zero(1), signals_its_own_by_descriptor},
    Rule{"setsid setpgid", kLeavesGroup},
    Rule{"io_uring_setup ptrace", kUntraceable},
};

// /dev/null, zero, full, random and urandom keep no state.
bool is_stateless_device(const struct stat& status) {
  const unsigned number = minor(status.st_rdev);
  return S_ISCHR(status.st_mode) && major(status.st_rdev) == 1 &&
         (number == 3 || number == 5 || (number >= 7 && number <= 9));
}

// The absolute form of a path that the thread gives to a call. Its last part is not followed.
std::string path_in_call(pid_t thread, uint64_t folder, uint64_t address) {
  std::array<char, PATH_MAX + 1> text{};
  const Descriptor memory = open_file(cat("/proc/", thread, "/mem"), O_RDONLY);
  if (pread(memory.get(), text.data(), PATH_MAX, static_cast<off_t>(address)) <= 0) return "";
  const auto descriptor = static_cast<int>(folder);
  const std::string start = descriptor == AT_FDCWD ? cat("/proc/", thread, "/cwd/")
                                                   : cat("/proc/", thread, "/fd/", descriptor, "/");
  std::string path = cat(text[0] == '/' ? "" : start, text.data());
  while (path.ends_with('/')) path.pop_back();
  return cat(real_path(directory_of(path)).value_or(""), "/", base_name(path));
}

}  // namespace

// The pipes and the recording that it got from us are harmless too.
std::optional<SideEffect> SideEffectTracer::note_opening(pid_t thread, int64_t descriptor) {
  const std::string link = cat("/proc/", thread, "/fd/", descriptor);
  const std::string path = read_link(link);
  struct stat status {};
  if (stat(link.c_str(), &status) != 0) return SideEffect{kUntraceable};
  if (is_stateless_device(status) || path.starts_with("pipe:") || path.starts_with("/memfd:") ||
      path.starts_with("/proc/"))
    return std::nullopt;
  if (S_ISREG(status.st_mode) && !path.starts_with("/sys/")) written_.insert(path);
  SideEffect effect{kWritesFile};
  path.copy(effect.path.data(), effect.path.size() - 1);
  return effect;
}

// It may be a folder, which takes its files along.
void SideEffectTracer::note_new_name(const Call& call) {
  Strings moved{call.new_path};
  const std::string inside = call.old_path + "/";
  for (auto file = written_.lower_bound(inside); file != written_.end() && file->starts_with(inside); ++file)
    moved.push_back(call.new_path + file->substr(call.old_path.size()));
  written_.insert(moved.begin(), moved.end());
}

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
      const auto number =
          static_cast<int>(to_number(call).value_or(seccomp_syscall_resolve_name(call.c_str())));
      if (number == __NR_SCMP_ERROR) continue;
      ready = ready && seccomp_rule_add_array(filter, SCMP_ACT_TRACE(index), number, rule.condition ? 1 : 0,
                                              rule.condition ? &*rule.condition : nullptr) == 0;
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
  if ((event == PTRACE_EVENT_SECCOMP || is_call_exit) &&
      ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof info, &info) <= 0 && !first_effect_)
    first_effect_ = {kUntraceable};
  if (info.op == PTRACE_SYSCALL_INFO_SECCOMP) {
    Call& call = calls_in_progress_[thread] = {std::min<size_t>(info.seccomp.ret_data, kRules.size() - 1)};
    const Rule& rule = kRules[call.rule];
    const Arguments arguments(info.seccomp.args);
    const auto path = [&](size_t index) {
      return rule.naming == Rule::kByPaths
                 ? path_in_call(thread, AT_FDCWD, arguments[index])
                 : path_in_call(thread, arguments[2 * index], arguments[2 * index + 1]);
    };
    if (rule.naming != Rule::kNone) call = {call.rule, path(0), path(1)};
    // After the first effect, only the files are still of interest.
    const bool lets_pass = (first_effect_ && rule.effect != kWritesFile && rule.naming == Rule::kNone) ||
                           (rule.is_harmless != nullptr && rule.is_harmless(thread, arguments));
    ptrace(lets_pass ? PTRACE_CONT : PTRACE_SYSCALL, thread, nullptr, nullptr);
    return;
  }
  // A failed call changed nothing. libc tries to connect to nscd, for one, in many programs.
  if (info.op == PTRACE_SYSCALL_INFO_EXIT &&
      (info.exit.is_error == 0 || info.exit.rval == -EINPROGRESS || info.exit.rval == -EEXIST)) {
    const Call& call = calls_in_progress_[thread];
    const Rule& rule = kRules[call.rule];
    const bool has_failed = info.exit.is_error != 0;
    if (rule.naming != Rule::kNone && !has_failed) note_new_name(call);
    const std::optional<SideEffect> effect =
        rule.effect == kWritesFile && !has_failed
            ? note_opening(thread, info.exit.rval)
            : SideEffect{has_failed && rule.effect == kWritesFile ? kCreatesFiles : rule.effect};
    if (!first_effect_) first_effect_ = effect;
  }
  const long passed_on = event == 0 && !is_call_exit ? WSTOPSIG(wait_status) : 0;
  ptrace(PTRACE_CONT, thread, nullptr, passed_on);
}

}  // namespace allocswap
