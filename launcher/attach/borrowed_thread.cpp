#include "launcher/attach/borrowed_thread.h"

#include <sys/ptrace.h>
#include <sys/rseq.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cmath>

#include "launcher/attach/system_calls.h"
#include "launcher/system/process_tree.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

constexpr double kLongestBorrowing = 10;

void require(bool succeeded) {
  if (!succeeded) throw Refusal{Refusal::kEnded};
}

// The program's handlers wait until we are done. But a thread that holds a lock which we need may be waiting
// for this one to answer: glibc's signal for setuid, or those with which Boehm's collector stops the world.
uint64_t mask_during_calls(uint64_t own_mask) {
  constexpr int kSetIds = 33;
  uint64_t mask = UINT64_MAX;
  for (const int number : {kSetIds, SIGPWR, SIGXCPU}) mask &= ~(uint64_t{1} << (number - 1));
  return mask | own_mask;
}

}  // namespace

// The stop is left unclaimed, or a signal that it stands for would be lost if we died.
BorrowedThread::Stop BorrowedThread::await_stop(double seconds) {
  constexpr timespec kBetweenLooks{0, 10'000'000};
  sigset_t child_signal;
  sigemptyset(&child_signal);
  sigaddset(&child_signal, SIGCHLD);
  signal_ = 0;
  is_at_call_ = false;
  siginfo_t news{};
  for (const double deadline = now() + seconds;; sigtimedwait(&child_signal, nullptr, &kBetweenLooks)) {
    if (waitid(P_PID, id_, &news, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0) return kGone;
    if (news.si_pid != 0) break;
    if (now() > deadline) return kNotYet;
  }
  if (news.si_code != CLD_TRAPPED) return waitpid(id_, nullptr, __WALL), kGone;
  const int event = news.si_status >> 8, number = news.si_status & 0xff;
  if (event == PTRACE_EVENT_STOP) return number == SIGTRAP ? kInterrupted : kJobControl;
  if (event != 0) return kGone;
  is_at_call_ = number == (SIGTRAP | 0x80);
  if (is_at_call_) return kSystemCall;
  signal_ = number;
  return kSignal;
}

// From a stop to the kind that we begin with.
BorrowedThread::Stop BorrowedThread::interrupt() {
  require(ptrace(PTRACE_INTERRUPT, id_, nullptr, nullptr) == 0 &&
          ptrace(PTRACE_CONT, id_, nullptr, nullptr) == 0);
  return await_stop(INFINITY);
}

// The kernel sends a traced thread even the signals that it ignores.
bool BorrowedThread::must_see_signal() {
  const auto has_it = [&](const char* field) {
    const Strings words = status_field(id_, field);
    return !words.empty() && (std::strtoull(words[0].c_str(), nullptr, 16) >> (signal_ - 1) & 1) != 0;
  };
  if (has_it("SigIgn") || (!has_it("SigCgt") && is_among(signal_, {SIGCHLD, SIGURG, SIGWINCH, SIGCONT})))
    signal_ = 0;
  return signal_ != 0;
}

// It takes as long as the program's own call would have. That would have ended at a signal or an error too.
BorrowedThread::Stop BorrowedThread::finish_transfer(CutTransfer rest) {
  Stop stop = kInterrupted;
  while (!rest.is_done() && (stop == kInterrupted || (stop == kSignal && !must_see_signal()))) {
    ThreadRegisters registers = own_;
    registers.call_anew(rest.next_call(scratch_of_own_call()));
    require(registers.write(id_) && ptrace(PTRACE_SYSCALL, id_, nullptr, nullptr) == 0);
    if ((stop = await_stop(INFINITY)) != kSystemCall) continue;
    require(ptrace(PTRACE_SYSCALL, id_, nullptr, nullptr) == 0 && await_stop(INFINITY) == kSystemCall);
    stop = interrupt();
    require(registers.read(id_));
    const long more = registers.is_waiting() ? -EINTR : registers.fresh_result(id_).value_or(0);
    if (more <= 0 && more != -EINTR) break;
    if (more > 0) rest.advance(more);
  }
  own_.set_result(rest.result());
  require(own_.write(id_));
  return stop;
}

// `since` is when its limit began to count.
void BorrowedThread::renew_wait(const Wait& wait, double since) {
  limit_counted_at_ = can_shorten(process_, wait) ? std::optional(now()) : std::nullopt;
  own_.call_anew(limit_counted_at_
                     ? shortened(process_, wait.call, *limit_counted_at_ - since, scratch_of_own_call())
                     : wait.call);
}

bool BorrowedThread::stop(bool may_restart) {
  const long waits = count_waits(id_);
  const double asleep = seconds_asleep(id_).value_or(0), asleep_since = now() - asleep;
  if (ptrace(PTRACE_SEIZE, id_, nullptr, PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT) !=
      0) {
    if (errno == ESRCH || !read_process_status(id_) || read_process_status(id_)->state == 'Z') return false;
    errno = EPERM;
    refuse_for_errno(id_);
  }
  state_ = kSeized;
  ptrace(PTRACE_INTERRUPT, id_, nullptr, nullptr);
  // It can be let go only once it has stopped, and until then it does not notice us.
  Stop stop = await_stop(INFINITY);
  if (stop == kGone || !own_.read(id_)) return false;
  const long result = own_.fresh_result(id_).value_or(0);
  const Wait wait{own_.system_call(), own_.code()};
  // Its stop counts as one wait. Any other would be a later one than we timed.
  const double since = count_waits(id_) <= waits + 1 ? asleep_since : now();
  const bool must_not_restart = !may_restart && own_.is_waiting() && goes_on_by_restart(wait.call.number);
  if (must_not_restart && own_.hides_how_wait_goes_on() && stop == kInterrupted) {
    require(ptrace(PTRACE_SYSEMU, id_, nullptr, nullptr) == 0);
    if ((stop = await_stop(INFINITY)) == kSystemCall) stop = interrupt();
  }
  // A stop makes some calls fail, such as epoll_wait, though no handler has run.
  if (must_not_restart || (result == -EINTR && wait.call.number != SYS_close)) {
    renew_wait(wait, since);
    require(own_.write(id_));
  } else if (const auto rest = CutTransfer::find(process_, wait.call, result)) {
    stop = finish_transfer(*rest);
  }
  if (stop == kJobControl) throw Refusal{Refusal::kStopped};
  const std::optional<std::string> vectors = read_vectors(id_);
  if (stop != kInterrupted || !vectors) return false;
  vectors_ = *vectors;
  wait_ = own_.is_waiting() ? own_.system_call().number : -1;
  if (may_restart && own_.hides_how_wait_goes_on()) {
    ThreadRegisters entering;
    if (ptrace(PTRACE_SYSCALL, id_, nullptr, nullptr) != 0 || await_stop(INFINITY) != kSystemCall ||
        !entering.read(id_))
      return false;
    own_.go_on_with(entering.system_call().number);
  }
  state_ = kUntouched;
  return true;
}

bool BorrowedThread::is_in_restartable_sequence() const {
  __ptrace_rseq_configuration area{};
  return !own_.is_waiting() && ptrace(PTRACE_GET_RSEQ_CONFIGURATION, id_, sizeof area, &area) > 0 &&
         area.rseq_abi_pointer != 0 &&
         process_.read<uint64_t>(area.rseq_abi_pointer + offsetof(rseq, rseq_cs)) != 0;
}

uint64_t BorrowedThread::scratch_of_own_call() const {
  return (own_.stack() - ThreadRegisters::kRedZone - CutTransfer::kScratchBytes) & ~uint64_t{15};
}

uint64_t BorrowedThread::scratch() const { return scratch_of_own_call() - kScratchBytes; }

uint64_t BorrowedThread::address_of(std::string_view variable) const {
  return own_.thread_pointer() + process_.thread_variable(variable);
}

void BorrowedThread::save_state() {
  require(ptrace(PTRACE_GETSIGMASK, id_, sizeof signal_mask_, &signal_mask_) == 0);
  errno_ = read_errno();
  long restarted = wait_;
  // sigreturn makes the kernel forget a wait that it was taking up again.
  if (restarted == SYS_restart_syscall) {
    constexpr size_t kNearby = 32;
    const std::string code = process_.read(own_.code() - kNearby, kNearby);
    for (const int32_t number : {SYS_nanosleep, kPollCall, SYS_futex, SYS_clock_nanosleep})
      restarted = contains(code, instruction_naming(number)) ? number : restarted;
  }
  frame_ = own_.signal_frame(scratch(), vectors_, signal_mask_, process_.sigreturn_code(), restarted);
  process_.write(frame_.start, frame_.bytes);
}

// From the entry of a system call to a stop on its way out, which is the only one where all registers are
// ours to set. Left there, it would return through the frame.
void BorrowedThread::park() {
  ThreadRegisters registers;
  require(registers.read(id_));
  registers.divert(frame_.sigreturn_code, frame_.stack_at_sigreturn);
  require(registers.write(id_) && interrupt() != kGone);
}

void BorrowedThread::call(uint64_t function, const CallArguments& arguments) {
  const bool is_first = state_ == kUntouched;
  if (is_first) save_state();
  if (is_at_call_) park();
  ThreadRegisters registers = own_;
  registers.prepare_call(function, arguments, frame_);
  require(registers.write(id_));
  state_ = kInCall;
  uint64_t mask = mask_during_calls(signal_mask_);
  require(!is_first || ptrace(PTRACE_SETSIGMASK, id_, sizeof mask, &mask) == 0);

  const double deadline = now() + kLongestBorrowing;
  while (state_ == kInCall) {
    require(ptrace(PTRACE_SYSCALL, id_, nullptr, signal_) == 0);
    const Stop stop = await_stop(deadline - now());
    if (stop == kNotYet) {
      ptrace(PTRACE_INTERRUPT, id_, nullptr, nullptr);
      await_stop(INFINITY);
      throw Refusal{Refusal::kNoAnswer};
    }
    require(stop != kGone && registers.read(id_));
    if (stop == kJobControl) throw Refusal{Refusal::kStopped};
    if (stop == kSystemCall && registers.system_call().number == SYS_rt_sigreturn &&
        registers.stack() == frame_.stack_at_sigreturn)
      state_ = kAfterCall;
  }
}

// The frame would do, but for errno, and the time that is left of a wait.
void BorrowedThread::give_back() {
  process_.write_value(address_of("errno"), errno_);
  park();
  if (limit_counted_at_) renew_wait({own_.system_call(), own_.code()}, *limit_counted_at_);
  require(write_vectors(id_, vectors_) &&
          ptrace(PTRACE_SETSIGMASK, id_, sizeof signal_mask_, &signal_mask_) == 0 && own_.write(id_));
}

BorrowedThread::~BorrowedThread() {
  try {
    if (state_ == kAfterCall) give_back();
  } catch (const Refusal&) {
    signal_ = 0;  // It is being killed.
  }
  // One that is being killed stops once more, or has to be waited for.
  if (state_ != kFree && ptrace(PTRACE_DETACH, id_, nullptr, signal_) != 0 && await_stop(1) != kNotYet)
    ptrace(PTRACE_DETACH, id_, nullptr, signal_);
}

}  // namespace allocswap
