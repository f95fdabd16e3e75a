#include "launcher/attach/borrowed_thread.h"

#include <sys/ptrace.h>
#include <sys/rseq.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <cmath>

#include "launcher/system/process_tree.h"
#include "support/clock.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

// Results by which the kernel tells itself to make a system call again.
constexpr long kRestartByFlag = -512, kRestartUnlessHandled = -514, kRestartWhereItWas = -516;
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
  if (number == (SIGTRAP | 0x80)) return kSystemCall;
  signal_ = number;
  return kSignal;
}

bool BorrowedThread::stop() {
  if (ptrace(PTRACE_SEIZE, id_, nullptr, PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT) !=
      0) {
    if (errno == ESRCH || !read_process_status(id_) || read_process_status(id_)->state == 'Z') return false;
    errno = EPERM;
    refuse_for_errno(id_);
  }
  state_ = kSeized;
  ptrace(PTRACE_INTERRUPT, id_, nullptr, nullptr);
  // It can be let go only once it has stopped, and until then it does not notice us.
  const Stop stop = await_stop(INFINITY);
  if (stop == kGone || !own_.read(id_)) return false;
  // A stop makes some calls fail, such as epoll_wait, though no handler has run.
  if (own_.system_call() >= 0 && own_.system_call() != SYS_close && own_.result() == -EINTR) {
    own_.set_result(kRestartUnlessHandled);
    require(own_.write(id_));
  }
  if (stop == kJobControl) throw Refusal{Refusal::kStopped};
  if (stop == kInterrupted) state_ = kUntouched;
  return stop == kInterrupted;
}

bool BorrowedThread::was_waiting() const {
  return own_.system_call() >= 0 && own_.result() <= kRestartByFlag && own_.result() >= kRestartWhereItWas;
}

bool BorrowedThread::is_in_restartable_sequence() const {
  __ptrace_rseq_configuration area{};
  return !was_waiting() && ptrace(PTRACE_GET_RSEQ_CONFIGURATION, id_, sizeof area, &area) > 0 &&
         area.rseq_abi_pointer != 0 &&
         process_.read<uint64_t>(area.rseq_abi_pointer + offsetof(rseq, rseq_cs)) != 0;
}

uint64_t BorrowedThread::scratch() const {
  return (own_.stack() - ThreadRegisters::kRedZone - kScratchBytes) & ~uint64_t{15};
}

uint64_t BorrowedThread::address_of(std::string_view variable) const {
  return own_.thread_pointer() + process_.thread_variable(variable);
}

void BorrowedThread::save_state() {
  vectors_.resize(32 * kKiB);
  iovec room{vectors_.data(), vectors_.size()};
  require(ptrace(PTRACE_GETREGSET, id_, vector_register_set(), &room) == 0 &&
          ptrace(PTRACE_GETSIGMASK, id_, sizeof signal_mask_, &signal_mask_) == 0);
  vectors_.resize(room.iov_len);
  errno_ = read_errno();
  long restarted = was_waiting() ? own_.system_call() : -1;
  // sigreturn makes the kernel forget a wait that it was taking up again.
  if (restarted == SYS_restart_syscall)
    restarted = decode_timed_wait(process_.read(own_.code() - 32, 32)).value_or(restarted);
  frame_ = own_.signal_frame(scratch(), vectors_, signal_mask_, process_.sigreturn_code(), restarted);
  process_.write(frame_.start, frame_.bytes);
}

void BorrowedThread::call(uint64_t function, const CallArguments& arguments) {
  const bool is_first = state_ == kUntouched;
  if (is_first) save_state();
  ThreadRegisters registers = own_;
  registers.prepare_call(function, arguments, frame_.start);
  // A filter could kill it for a number that is no call's.
  registers.set_system_call(is_first ? -1 : SYS_getpid);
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
    if (stop == kSystemCall && registers.system_call() == SYS_rt_sigreturn &&
        registers.stack() == frame_.stack_at_sigreturn)
      state_ = kAfterCall;
  }
}

// The frame would do, but for errno, and the time that is left of a wait. The kernel takes a wait up again
// only from a stop on its way out, so the thread is led to one.
void BorrowedThread::give_back() {
  ThreadRegisters registers;
  require(registers.read(id_));
  registers.set_system_call(SYS_getpid);
  registers.go_to(process_.sigreturn_code());
  process_.write_value(address_of("errno"), errno_);
  require(registers.write(id_) && ptrace(PTRACE_INTERRUPT, id_, nullptr, nullptr) == 0 &&
          ptrace(PTRACE_CONT, id_, nullptr, nullptr) == 0 && await_stop(INFINITY) != kGone);
  iovec vectors{vectors_.data(), vectors_.size()};
  require(ptrace(PTRACE_SETREGSET, id_, vector_register_set(), &vectors) == 0 &&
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
