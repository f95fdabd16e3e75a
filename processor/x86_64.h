// Include processor.h, not this.
#pragma once

#include <ucontext.h>
#include <xmmintrin.h>

namespace allocswap::processor {

inline constexpr size_t kLargestPage = 4096;
inline constexpr std::string_view kUsualLoader = "/lib64/ld-linux-x86-64.so.2";
// Whether a change of page tables interrupts each running thread, and so serves as its memory fence.
inline constexpr bool kPageChangesAreFences = true;

// The registers' numbers in .eh_frame.
inline constexpr uint64_t kFramePointer = 6, kStackPointer = 7;
// A call then leaves the return address just below the caller's stack pointer. Otherwise it leaves it in a
// register, and the callee may save that, and the frame pointer, anywhere in its frame.
inline constexpr bool kCallsPush = true;
inline constexpr SignalOffsets kSignalOffsets{offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP]),
                                              offsetof(ucontext_t, uc_mcontext.gregs[REG_RSP]),
                                              offsetof(ucontext_t, uc_mcontext.gregs[REG_RBP]), 0};
// The code to which a signal handler returns.
inline constexpr std::string_view kSignalReturn{"\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9};
// Python's trampolines for perf keep no frame pointer. They end thus, by dropping one word.
inline constexpr std::string_view kTrampolineEnd = "\x48\x83\xc4\x08\xc3";

// Those of the caller of the function that this expands in.
[[gnu::always_inline]] inline Registers caller_registers() {
  const auto* frame = static_cast<const uintptr_t*>(__builtin_frame_address(0));
  return {frame[1], reinterpret_cast<uintptr_t>(frame + 2), frame[0]};
}

// A return address as it lay on the stack, without the signature that guards it there.
[[gnu::always_inline]] inline uintptr_t without_signature(uintptr_t address) { return address; }

// For a word that only this thread writes. A compiler spends three instructions on an atomic one.
[[gnu::always_inline]] inline void add_unshared(std::atomic<uint64_t>& word, uint64_t amount) {
  asm("addq %1, %0" : "+m"(word) : "er"(amount));
}

// A system call that needs no library. It gives an error as its negative.
inline long bare_system_call(long number, long first, long second, long third, long fourth, long fifth) {
  register long in_r10 asm("r10") = fourth, in_r8 asm("r8") = fifth;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(first), "S"(second), "d"(third), "r"(in_r10), "r"(in_r8)
               : "rcx", "r11", "memory");
  return number;
}

// Whether reading outside a block, as in its header, can fault for the tag in its address.
inline bool checks_tags() { return false; }

// While it lives, arithmetic rounds as usual and cannot trap. Afterwards the program's flags are as they
// were. Writing the register is slow, so that is done only where it differs.
class KeepFloatState {
 public:
  KeepFloatState() {
    if ((saved_ & ~_MM_EXCEPT_MASK) != kDefault) _mm_setcsr(kDefault);
  }
  KeepFloatState(const KeepFloatState&) = delete;
  KeepFloatState& operator=(const KeepFloatState&) = delete;
  ~KeepFloatState() {
    if (_mm_getcsr() != saved_) _mm_setcsr(saved_);
  }

 private:
  static constexpr unsigned kDefault = _MM_MASK_MASK;
  unsigned saved_ = _mm_getcsr();
};

// What a function that begins with `code` returns, if that is all that it does.
inline std::optional<int> returned_constant(std::string_view code) {
  const size_t move = code.find('\xb8');  // mov $N, %eax
  int number = 0;
  if (move >= code.size() || code.size() - move <= sizeof number) return std::nullopt;
  std::memcpy(&number, &code[move + 1], sizeof number);
  return number;
}

// Whether `code` is a jump that +direct would take away.
inline bool is_jump_through_slot(std::string_view code) {
  for (const std::string_view lead_in : {"\xf3\x0f\x1e\xfa", "\xf2"}) {  // endbr64, bnd
    if (code.starts_with(lead_in)) code.remove_prefix(lead_in.size());
  }
  return code.starts_with("\xff\x25");  // jmp *disp(%rip)
}

}  // namespace allocswap::processor
