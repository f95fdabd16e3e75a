#include "kernel/system_call.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "kernel/keep_errno.h"

namespace allocswap {
namespace {

// Its rules follow it. A forked child inherits the list, as it does the filters.
struct KnownFilter {
  KnownFilter* earlier;
  size_t length;
  bool binds_every_thread;
  std::atomic<int> is_in_force;

  [[nodiscard]] std::span<sock_filter> rules() { return {reinterpret_cast<sock_filter*>(this + 1), length}; }
};

constinit std::atomic<KnownFilter*> newest_filter{nullptr};
// Strict mode, and filters that we had no way to copy. They are taken to forbid everything.
constinit std::atomic<int> unknown_filters{0};

template <typename Condition>
bool holds_for_known_filters(Condition condition) {
  for (KnownFilter* filter = newest_filter; filter != nullptr; filter = filter->earlier) {
    if (filter->is_in_force != 0 && !condition(*filter)) return false;
  }
  return unknown_filters == 0;
}

// The filters may be those of another thread, or of a child of vfork.
bool thread_has_no_filter() {
  return holds_for_known_filters([](KnownFilter& filter) {
           return !filter.binds_every_thread && succeeds({SYS_prctl, {PR_GET_SECCOMP}}, filter.rules());
         }) &&
         enter_kernel(SYS_prctl, PR_GET_SECCOMP, 0, 0, 0, 0) == 0;
}

template <typename Condition>
bool all_filters(Condition condition) {
  return holds_for_known_filters([&](KnownFilter& filter) { return condition(filter.rules()); }) ||
         thread_has_no_filter();
}

bool each_call(std::span<const SystemCall> calls, bool (*passes)(const SystemCall&, CallFilter)) {
  return all_filters([&](CallFilter filter) {
    return std::all_of(calls.begin(), calls.end(),
                       [&](const SystemCall& call) { return passes(call, filter); });
  });
}

// Out of line, since a coroutine's stack may have no room to spare.
[[gnu::noinline]] bool is_withheld(const SystemCall& call) { return !would_survive({&call, 1}); }

// Null for strict mode.
const sock_fprog* program_in(const SystemCall& call) {
  const auto& [first, second, third, fourth, fifth, sixth] = call.arguments;
  const bool is_strict = call.number == SYS_prctl ? second == SECCOMP_MODE_STRICT
                                                  : static_cast<int>(first) == SECCOMP_SET_MODE_STRICT;
  return is_strict ? nullptr : reinterpret_cast<const sock_fprog*>(third);
}

}  // namespace

constinit KernelEntry* enter_kernel = syscall;

long make_call(const SystemCall& call) {
  if ((newest_filter != nullptr || unknown_filters != 0) && is_withheld(call)) return errno = ENOSYS, -1;
  const auto& [first, second, third, fourth, fifth, sixth] = call.arguments;
  return enter_kernel(call.number, first, second, third, fourth, fifth, sixth);
}

bool would_survive(std::span<const SystemCall> calls) { return each_call(calls, survives); }

bool would_succeed(std::span<const SystemCall> calls) { return each_call(calls, succeeds); }

bool may_kill_one_thread() {
  constexpr long kPastCalls = 512;
  return !all_filters([](CallFilter filter) {
    for (long number = 0; number < kPastCalls; ++number) {
      if ((verdict_on({number}, filter) & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_KILL_THREAD) return false;
    }
    return true;
  });
}

// Libraries learn what the kernel offers from calls that it must refuse: with no rules, or strict with flags.
bool FilterWatch::installs_filter(const SystemCall& call) {
  const auto& [first, second, third, fourth, fifth, sixth] = call.arguments;
  const auto operation = static_cast<int>(first);
  if (call.number == SYS_prctl)
    return operation == PR_SET_SECCOMP &&
           (second == SECCOMP_MODE_STRICT || (second == SECCOMP_MODE_FILTER && third != 0));
  return call.number == SYS_seccomp &&
         (operation == SECCOMP_SET_MODE_STRICT ? static_cast<int>(second) == 0
                                               : operation == SECCOMP_SET_MODE_FILTER && third != 0);
}

FilterWatch::FilterWatch(const SystemCall& call) {
  if (!installs_filter(call)) return;
  const KeepErrno keep_errno;
  const sock_fprog* program = program_in(call);
  const long room = program != nullptr && program->filter != nullptr && program->len <= BPF_MAXINSNS
                        ? system_call(SYS_mmap, 0, sizeof(KnownFilter) + program->len * sizeof(sock_filter),
                                      PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                        : -1;
  auto* copy = reinterpret_cast<KnownFilter*>(room);
  count_ = room != -1 ? &copy->is_in_force : &unknown_filters;
  ++*count_;
  if (room == -1) return;
  copy->length = program->len;
  std::copy_n(program->filter, program->len, copy->rules().begin());
  copy->binds_every_thread =
      call.number == SYS_seccomp && (call.arguments[1] & SECCOMP_FILTER_FLAG_TSYNC) != 0;
  while (!newest_filter.compare_exchange_weak(copy->earlier, copy)) {
  }
}

long FilterWatch::finish(long result) {
  if (count_ != nullptr && result < 0) --*count_;
  return result;
}

}  // namespace allocswap
