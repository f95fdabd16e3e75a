// What attaching must know of the processor. Each one's file defines all of this.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace allocswap {

using CallArguments = std::array<uint64_t, 4>;

struct KernelCall {
  long number = -1;
  std::array<uint64_t, 6> arguments{};
};

// Those of a thread that we have stopped.
class ThreadRegisters {
 public:
  // What the code of a function may use below the stack pointer.
  static constexpr uint64_t kRedZone = 128;

  bool read(pid_t thread);
  [[nodiscard]] bool write(pid_t thread) const;

  [[nodiscard]] uint64_t code() const;
  [[nodiscard]] uint64_t stack() const;
  [[nodiscard]] uint64_t thread_pointer() const;
  // Where libc's record of the thread starts, given its size.
  [[nodiscard]] uint64_t thread_record(uint64_t size) const;
  // Its number is negative if the thread was not stopped in one.
  [[nodiscard]] KernelCall system_call() const;
  // Its system call will go on.
  [[nodiscard]] bool is_waiting() const;
  // What its system call has just returned, if it has. It also recovers any argument that the result
  // replaced.
  std::optional<long> fresh_result(pid_t thread);
  void set_result(long result);
  // It is to make this call in place of the one that it waits in or has just left, and from the start. If a
  // signal's handler comes first, the call may fail with EINTR.
  void call_anew(const KernelCall& call);
  // Only the kernel knows whether it would take this wait up where it was, and tells as the call begins.
  [[nodiscard]] bool hides_how_wait_goes_on() const;
  void go_on_with(long system_call);

  // At the entry of a system call: it makes a harmless one instead, and then goes on from here.
  void divert(uint64_t code, uint64_t stack);
  // Elsewhere. A function that returns through a frame comes to `sigreturn_code`, and the kernel then gives
  // the thread all that the frame holds.
  struct Frame {
    uint64_t start = 0, stack_at_sigreturn = 0, sigreturn_code = 0;
    std::string bytes;
  };
  void prepare_call(uint64_t function, const CallArguments& arguments, const Frame& frame);
  // A frame with these registers, which ends at or below `top`. If `restarted_call` is not negative, the
  // thread makes that system call anew.
  [[nodiscard]] Frame signal_frame(uint64_t top, std::string vectors, uint64_t signal_mask,
                                   uint64_t sigreturn_code, long restarted_call) const;

 private:
  struct Values;
  [[nodiscard]] Values& values() { return *reinterpret_cast<Values*>(room_.data()); }
  [[nodiscard]] const Values& values() const { return *reinterpret_cast<const Values*>(room_.data()); }

  alignas(uint64_t) std::array<std::byte, 512> room_{};
};

// The floating-point and vector state. Empty if a signal frame of ours could not hold it just now.
std::optional<std::string> read_vectors(pid_t thread);
bool write_vectors(pid_t thread, const std::string& vectors);
// The instruction that names a system call, shortly before the one that makes it.
std::string instruction_naming(int32_t system_call);
// The word that holds errno's distance from the thread pointer, from the code of __errno_location.
std::optional<uint64_t> decode_errno_slot(std::string_view code, uint64_t address);
// A call that we forge would end such a thread.
bool has_shadow_stack(pid_t thread);

}  // namespace allocswap
