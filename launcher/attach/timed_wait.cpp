#include "launcher/attach/timed_wait.h"

#include <linux/futex.h>
#include <linux/io_uring.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/time.h>

#include <algorithm>
#include <cmath>

#include "launcher/attach/system_calls.h"
#include "launcher/system/process_tree.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

struct TimeLimit {
  size_t argument;
  bool is_milliseconds = false;  // Otherwise it points to a timespec.
};

// Empty where the limit is a time of day, or the kernel counts it down by itself, as for select and ppoll.
std::optional<TimeLimit> limit_among_arguments(const KernelCall& call) {
  if (is_among(call.number, {kEpollCall, SYS_epoll_pwait})) return TimeLimit{3, true};
  if (call.number == kPollCall && kPollCall != SYS_ppoll) return TimeLimit{2, true};
  if (call.number == SYS_nanosleep) return TimeLimit{0};
  if (call.number == SYS_rt_sigtimedwait ||
      (call.number == SYS_clock_nanosleep && (call.arguments[1] & TIMER_ABSTIME) == 0))
    return TimeLimit{2};
  if (is_among(call.number, {SYS_epoll_pwait2, SYS_semtimedop}) ||
      (call.number == SYS_futex && (static_cast<int>(call.arguments[1]) & FUTEX_CMD_MASK) == FUTEX_WAIT))
    return TimeLimit{3};
  return std::nullopt;
}

bool has_receive_timeout(const RunningProcess& process, int number) {
  timeval limit{};
  socklen_t size = sizeof limit;
  return read_link(cat("/proc/", process.pid(), "/fd/", number)).starts_with("socket:") &&
         getsockopt(process.copy_descriptor(number).get(), SOL_SOCKET, SO_RCVTIMEO, &limit, &size) == 0 &&
         timerisset(&limit);
}

// In seconds, on the scheduler's clock for the processor that it ran on.
std::optional<double> last_ran_at(pid_t thread) {
  const Strings words = split(read_file(cat("/proc/", thread, "/sched")).value_or(""), " :\n");
  const auto name = std::find(words.begin(), words.end(), "se.exec_start");
  const double milliseconds = words.end() - name > 1 ? to_number(name[1]).value_or(0) : 0;
  return milliseconds > 0 ? std::optional(milliseconds / 1e3) : std::nullopt;
}

}  // namespace

bool goes_on_by_restart(long call) {
  return call != SYS_ppoll && is_among(call, {kPollCall, SYS_nanosleep, SYS_clock_nanosleep, SYS_futex});
}

bool has_time_limit(const RunningProcess& process, const KernelCall& call) {
  if (is_among(call.number, {SYS_read, SYS_readv, SYS_recvfrom, SYS_recvmsg, SYS_accept, SYS_accept4}))
    return has_receive_timeout(process, static_cast<int>(call.arguments[0]));
  if (call.number == SYS_io_uring_enter) return (call.arguments[3] & IORING_ENTER_EXT_ARG) != 0;
  const std::optional<TimeLimit> limit = limit_among_arguments(call);
  const uint64_t value = limit ? call.arguments[limit->argument] : 0;
  return limit && limit->is_milliseconds ? static_cast<int>(value) > 0 : value != 0;
}

bool can_shorten(const RunningProcess& process, const Wait& wait) {
  return limit_among_arguments(wait.call) && has_time_limit(process, wait.call) &&
         process.is_in_libc(wait.code);
}

KernelCall shortened(const RunningProcess& process, KernelCall call, double seconds, uint64_t scratch) {
  const auto [argument, is_milliseconds] = limit_among_arguments(call).value_or(TimeLimit{});
  uint64_t& limit = call.arguments[argument];
  if (is_milliseconds) {
    limit = static_cast<uint64_t>(std::max(static_cast<int>(limit) - std::floor(seconds * 1e3), 0.0));
    return call;
  }
  auto left = process.read<timespec>(limit);
  left.tv_sec -= static_cast<time_t>(seconds);
  left.tv_nsec -= static_cast<long>((seconds - std::floor(seconds)) * 1e9);
  if (left.tv_nsec < 0) left = {left.tv_sec - 1, left.tv_nsec + 1'000'000'000};
  process.write_value(limit = scratch, left.tv_sec >= 0 ? left : timespec{});
  return call;
}

// Each processor's clock leaves out its own interrupts, so we read the time on the same one.
std::optional<double> seconds_asleep(pid_t thread) {
  constexpr double kSureShare = 0.999;  // Timers go by a clock that may be slowed.
  const long waits = count_waits(thread);
  const std::optional<double> since = last_ran_at(thread);
  const std::optional<ProcessStatus> status = read_process_status(thread);
  cpu_set_t own{}, its{};
  if (!since || !status || sched_getaffinity(0, sizeof own, &own) != 0) return std::nullopt;
  if (status->state != 'S') return 0;
  CPU_SET(status->processor, &its);
  if (sched_setaffinity(0, sizeof its, &its) != 0) return std::nullopt;
  sched_yield();
  const std::optional<double> until = last_ran_at(getpid());
  sched_setaffinity(0, sizeof own, &own);
  if (!until) return std::nullopt;
  return count_waits(thread) == waits ? std::max(*until - *since, 0.0) * kSureShare : 0;
}

long count_waits(pid_t thread) { return status_number(thread, "voluntary_ctxt_switches"); }

}  // namespace allocswap
