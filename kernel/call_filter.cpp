#include "kernel/call_filter.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <bit>
#include <csignal>
#include <ctime>

#include "processor/processor.h"

namespace allocswap {
namespace {

constexpr long kSomewhere = 0x10000, kSomeFile = 3, kSomeSize = 0x10000;
constexpr long kThreadFlags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
                              CLONE_SYSVSEM | CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;

constexpr SystemCall advice(long kind) { return {SYS_madvise, {kSomewhere, kSomeSize, kind}}; }
constexpr SystemCall protection(long kind) { return {SYS_mprotect, {kSomewhere, kSomeSize, kind}}; }
constexpr SystemCall mapping(long protection, long flags, long file) {
  return {SYS_mmap, {0, kSomeSize, protection, flags, file}};
}

constexpr auto kOfRecorder = std::to_array<SystemCall>({
    mapping(PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1),
    {SYS_mremap, {kSomewhere, 0, kSomeSize, MREMAP_MAYMOVE}},
    {SYS_munmap, {kSomewhere, kSomeSize}},
    advice(MADV_DONTFORK),
    advice(MADV_DONTDUMP),
    {SYS_prctl, {PR_GET_THP_DISABLE}},
    {SYS_rt_sigprocmask, {-1, kSomewhere}},
    {SYS_rt_sigprocmask, {SIG_SETMASK, kSomewhere}},
    {SYS_futex, {kSomewhere, FUTEX_WAIT_PRIVATE}},
    {SYS_futex, {kSomewhere, FUTEX_WAKE_PRIVATE}},
    {SYS_clock_gettime, {CLOCK_MONOTONIC}},
    {SYS_getpid},
    {SYS_getppid},
});

constexpr auto kOfThreads = std::to_array<SystemCall>({
    {SYS_clone3, {kSomewhere}},
    {SYS_clone, {kThreadFlags}},
    mapping(PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1),
    protection(PROT_READ | PROT_WRITE),
    {SYS_munmap, {kSomewhere, kSomeSize}},
    advice(MADV_DONTNEED),
    advice(MADV_FREE),
    {SYS_brk},
    {SYS_rseq},
    {SYS_set_robust_list},
    {SYS_rt_sigaction},
    {SYS_rt_sigprocmask},
    {SYS_futex, {kSomewhere, FUTEX_WAIT_PRIVATE}},
    {SYS_futex, {kSomewhere, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME}},
    {SYS_futex, {kSomewhere, FUTEX_WAKE_PRIVATE}},
    {SYS_restart_syscall},
    {SYS_clock_gettime, {CLOCK_MONOTONIC}},
    {SYS_prctl, {PR_SET_NAME}},
    {SYS_getpid},
    {SYS_exit},
});

constexpr auto kOfNewProgram = std::to_array<SystemCall>({
    {SYS_openat, {AT_FDCWD, kSomewhere, O_RDONLY | O_NONBLOCK | O_CLOEXEC}},
    {SYS_openat, {AT_FDCWD, kSomewhere, O_RDWR | O_CLOEXEC}},
    {SYS_read, {kSomeFile}},
    {SYS_pread64, {kSomeFile}},
    {SYS_lseek, {kSomeFile}},
    {SYS_fcntl, {kSomeFile, F_OFD_GETLK}},
    {SYS_close, {kSomeFile}},
    {SYS_close_range},
    {SYS_newfstatat, {AT_FDCWD}},
    {SYS_statfs},
    {SYS_faccessat, {AT_FDCWD}},
    {SYS_readlinkat, {AT_FDCWD}},
    {SYS_getxattr},
    {SYS_getcwd},
    mapping(PROT_READ, MAP_PRIVATE, kSomeFile),
    mapping(PROT_READ | PROT_WRITE, MAP_SHARED, kSomeFile),
    protection(PROT_READ | PROT_WRITE | PROT_EXEC),
    advice(MADV_WIPEONFORK),
    advice(MADV_HUGEPAGE),
    {SYS_munlock},
    {SYS_prlimit64, {0, RLIMIT_AS, 0, kSomewhere}},
    {SYS_prctl, {PR_GET_NO_NEW_PRIVS}},
    {SYS_prctl, {PR_GET_SECCOMP}},
    {SYS_prctl, {PR_SET_THP_DISABLE}},
    {SYS_getuid},
    {SYS_getgid},
    {SYS_gettid},
    {SYS_tgkill},
    {SYS_capget},
    {SYS_sched_yield},
    {SYS_sched_getaffinity},
    {SYS_getrandom},
    {SYS_getrusage},
    {SYS_sysinfo},
#ifdef SYS_open
    {SYS_open},
    {SYS_access},
    {SYS_readlink},
#endif
});

uint32_t calculate(uint16_t operation, uint32_t left, uint32_t right) {
  switch (operation) {
    case BPF_ADD:
      return left + right;
    case BPF_SUB:
      return left - right;
    case BPF_MUL:
      return left * right;
    case BPF_DIV:
      return left / right;
    case BPF_AND:
      return left & right;
    case BPF_OR:
      return left | right;
    case BPF_XOR:
      return left ^ right;
    case BPF_LSH:
      return left << right % 32;
    case BPF_RSH:
      return left >> right % 32;
    default:
      return -left;
  }
}

bool holds(uint16_t comparison, uint32_t left, uint32_t right) {
  return comparison == BPF_JEQ   ? left == right
         : comparison == BPF_JGT ? left > right
         : comparison == BPF_JGE ? left >= right
                                 : (left & right) != 0;
}

}  // namespace

uint32_t verdict_on(const SystemCall& call, CallFilter filter) {
  seccomp_data data{static_cast<int>(call.number), __ehdr_start.e_machine | __AUDIT_ARCH_64BIT, 0, {}};
  if (std::endian::native == std::endian::little) data.arch |= __AUDIT_ARCH_LE;
  std::copy(call.arguments.begin(), call.arguments.end(), data.args);
  const auto words = std::bit_cast<std::array<uint32_t, sizeof data / sizeof(uint32_t)>>(data);
  std::array<uint32_t, BPF_MEMWORDS> memory{};
  uint32_t accumulator = 0, index = 0;
  for (size_t next = 0; next < filter.size(); ++next) {
    const auto [code, if_true, if_false, constant] = filter[next];
    const uint32_t operand = BPF_SRC(code) == BPF_X ? index : constant;
    switch (BPF_CLASS(code)) {
      case BPF_LD:
      case BPF_LDX:
        (BPF_CLASS(code) == BPF_LD ? accumulator : index) =
            BPF_MODE(code) == BPF_ABS   ? words[constant / sizeof(uint32_t) % words.size()]
            : BPF_MODE(code) == BPF_MEM ? memory[constant % memory.size()]
            : BPF_MODE(code) == BPF_LEN ? sizeof data
                                        : constant;
        break;
      case BPF_ST:
      case BPF_STX:
        memory[constant % memory.size()] = BPF_CLASS(code) == BPF_ST ? accumulator : index;
        break;
      case BPF_ALU:
        if (BPF_OP(code) == BPF_DIV && operand == 0) return SECCOMP_RET_KILL_THREAD;
        accumulator = calculate(BPF_OP(code), accumulator, operand);
        break;
      case BPF_JMP:
        next += BPF_OP(code) == BPF_JA                      ? constant
                : holds(BPF_OP(code), accumulator, operand) ? if_true
                                                            : if_false;
        break;
      case BPF_RET:
        return BPF_RVAL(code) == BPF_A ? accumulator : constant;
      default:
        index = accumulator = BPF_MISCOP(code) == BPF_TAX ? accumulator : index;
    }
  }
  return SECCOMP_RET_KILL_PROCESS;
}

// An error of 0 would feign success, and a tracer or a supervisor may do anything.
bool succeeds(const SystemCall& call, CallFilter filter) {
  const uint32_t action = verdict_on(call, filter) & SECCOMP_RET_ACTION_FULL;
  return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
}

bool survives(const SystemCall& call, CallFilter filter) {
  const uint32_t verdict = verdict_on(call, filter), action = verdict & SECCOMP_RET_ACTION_FULL;
  return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ||
         (action == SECCOMP_RET_ERRNO && verdict != SECCOMP_RET_ERRNO);
}

std::span<const SystemCall> calls_of_recorder() { return kOfRecorder; }
std::span<const SystemCall> calls_of_threads() { return kOfThreads; }
std::span<const SystemCall> calls_of_new_program() { return kOfNewProgram; }

}  // namespace allocswap
