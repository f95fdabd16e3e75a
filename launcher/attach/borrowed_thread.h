// One thread of another process, stopped so that it can make calls for us. The others run on.
//
// Each call returns into a signal frame that holds all that the thread was doing. So if we die at any moment,
// the thread finishes the call and takes up its own work by itself.
#pragma once

#include <csignal>

#include "launcher/attach/processor.h"
#include "launcher/attach/running_process.h"
#include "launcher/attach/timed_wait.h"
#include "launcher/attach/transfer.h"

namespace allocswap {

// SIGCHLD must be blocked. Everything here throws a Refusal.
class BorrowedThread {
 public:
  static constexpr size_t kScratchBytes = 512;

  BorrowedThread(const RunningProcess& process, pid_t thread) : process_(process), id_(thread) {}
  BorrowedThread(const BorrowedThread&) = delete;
  BorrowedThread& operator=(const BorrowedThread&) = delete;
  ~BorrowedThread();

  // False if it has ended, has a signal to see to, or has state that we could not save. Whatever the stop did
  // to its system call is made good. Unless it `may_restart`, it goes on without restart_syscall.
  bool stop(bool may_restart);
  [[nodiscard]] pid_t id() const { return id_; }
  [[nodiscard]] const ThreadRegisters& registers() const { return own_; }
  // The kernel would have made it start over, as part of its code must not be interrupted.
  [[nodiscard]] bool is_in_restartable_sequence() const;

  // Room on its stack for what calls point to.
  [[nodiscard]] uint64_t scratch() const;
  // The result is lost on the way back.
  void call(uint64_t function, const CallArguments& arguments);
  [[nodiscard]] int read_errno() const { return process_.read<int>(address_of("errno")); }
  // Of its own copy of one of libc's thread-local variables.
  [[nodiscard]] uint64_t address_of(std::string_view variable) const;

 private:
  enum State { kFree, kSeized, kUntouched, kInCall, kAfterCall };
  enum Stop { kInterrupted, kSystemCall, kSignal, kJobControl, kGone, kNotYet };

  Stop await_stop(double seconds);
  Stop interrupt();
  bool must_see_signal();
  Stop finish_transfer(CutTransfer rest);
  void renew_wait(const Wait& wait, double since);
  [[nodiscard]] uint64_t scratch_of_own_call() const;
  void save_state();
  void park();
  void give_back();

  const RunningProcess& process_;
  pid_t id_;
  State state_ = kFree;
  bool is_at_call_ = false;
  long wait_ = -1;                          // The system call that it was waiting in.
  std::optional<double> limit_counted_at_;  // When we last shortened that.
  int signal_ = 0;                          // It gets this as it goes on.
  ThreadRegisters own_;
  std::string vectors_;
  uint64_t signal_mask_ = 0;
  int errno_ = 0;
  ThreadRegisters::Frame frame_;
};

}  // namespace allocswap
