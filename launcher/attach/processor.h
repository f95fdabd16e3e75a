// What attaching must know of the processor.
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace allocswap {

using CallArguments = std::array<uint64_t, 4>;

// Those of a thread that we have stopped.
class ThreadRegisters {
 public:
  // What the code of a function may use below the stack pointer.
  static constexpr uint64_t kRedZone = 128;

  bool read(pid_t thread);
  [[nodiscard]] bool write(pid_t thread) const;

  [[nodiscard]] uint64_t stack() const;
  [[nodiscard]] uint64_t thread_pointer() const;
  // Negative if it was not stopped in one.
  [[nodiscard]] long system_call() const;
  [[nodiscard]] uint64_t system_call_argument(size_t index) const;
  [[nodiscard]] long result() const;
  void set_result(long result);
  // At the entry of a system call, this replaces it. Elsewhere, it must be negative.
  void set_system_call(long number);
  // The function will return into the signal frame at `frame`.
  void prepare_call(uint64_t function, const CallArguments& arguments, uint64_t frame);
  // From the stop at the system call that `frame` leads to, it goes back to make that call again.
  void go_to(uint64_t code);

  // A frame that ends at or below `top`. A function that returns through it comes to `sigreturn_code`, and
  // the kernel then gives the thread these registers, `vectors` and `signal_mask`. If `restarted_call` is
  // not negative, the thread makes that system call anew.
  struct Frame {
    uint64_t start = 0, stack_at_sigreturn = 0;
    std::string bytes;
  };
  [[nodiscard]] Frame signal_frame(uint64_t top, std::string vectors, uint64_t signal_mask,
                                   uint64_t sigreturn_code, long restarted_call) const;
  [[nodiscard]] uint64_t code() const;

 private:
  user_regs_struct values_{};
};

// The kind of ptrace register set that holds the floating-point and vector state.
int vector_register_set();
// The instructions with which libc returns from a signal handler.
std::string_view sigreturn_instructions();
// Which of the waits that the kernel can take up again `code` asks for, if it shows that.
std::optional<long> decode_timed_wait(std::string_view code);
// The word that holds errno's distance from the thread pointer, from the code of __errno_location.
std::optional<uint64_t> decode_errno_slot(std::string_view code, uint64_t address);
// A call that we forge would end such a thread.
bool has_shadow_stack(pid_t thread);

}  // namespace allocswap
