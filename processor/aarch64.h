// Include processor.h, not this.
#pragma once

#include <fpu_control.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <ucontext.h>

#include <csignal>

namespace allocswap::processor {

inline constexpr size_t kLargestPage = 64 << 10;
inline constexpr std::string_view kUsualLoader = "/lib/ld-linux-aarch64.so.1";
inline constexpr bool kPageChangesAreFences = false;

inline constexpr uint64_t kFramePointer = 29, kStackPointer = 31;
inline constexpr bool kCallsPush = false;
inline constexpr SignalOffsets kSignalOffsets{sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.pc),
                                              sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.sp),
                                              sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs[29]),
                                              sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs[30])};
inline constexpr std::string_view kSignalReturn{"\x68\x11\x80\xd2\x01\0\0\xd4", 8};  // mov x8, #139; svc #0
inline constexpr std::string_view kTrampolineEnd;

// xpaclri, which does nothing on a processor that cannot sign.
[[gnu::always_inline]] inline uintptr_t without_signature(uintptr_t address) {
  asm("mov x30, %0\n hint #7\n mov %0, x30" : "+r"(address) : : "x30");
  return address;
}

[[gnu::always_inline]] inline Registers caller_registers() {
  const auto* frame = static_cast<const uintptr_t*>(__builtin_frame_address(0));
#ifdef __clang__
  const void* stack = __builtin_sponentry();
#else
  const void* stack = __builtin_dwarf_cfa();
#endif
  return {without_signature(frame[1]), reinterpret_cast<uintptr_t>(stack), frame[0]};
}

inline void add_unshared(std::atomic<uint64_t>& word, uint64_t amount) {
  word.store(word.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
}

inline long bare_system_call(long number, long first, long second, long third, long fourth, long fifth) {
  register long x8 asm("x8") = number, x0 asm("x0") = first, x1 asm("x1") = second, x2 asm("x2") = third,
                   x3 asm("x3") = fourth, x4 asm("x4") = fifth;
  asm volatile("svc #0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4) : "memory");
  return x0;
}

inline bool checks_tags() {
  return (getauxval(AT_HWCAP2) & HWCAP2_MTE) != 0 && prctl(PR_GET_TAGGED_ADDR_CTRL, 0, 0, 0, 0) > 0;
}

class KeepFloatState {
 public:
  KeepFloatState() {
    _FPU_GETCW(control_);
    _FPU_GETFPSR(flags_);
    if (control_ != _FPU_DEFAULT) _FPU_SETCW(fpu_control_t{_FPU_DEFAULT});
  }
  KeepFloatState(const KeepFloatState&) = delete;
  KeepFloatState& operator=(const KeepFloatState&) = delete;
  ~KeepFloatState() {
    _FPU_SETFPSR(flags_);
    if (control_ != _FPU_DEFAULT) _FPU_SETCW(control_);
  }

 private:
  fpu_control_t control_ = 0;
  fpu_fpsr_t flags_ = 0;
};

inline std::optional<int> returned_constant(std::string_view code) {
  std::optional<int> number;
  for (uint32_t word = 0; code.size() >= sizeof word && word != 0xd65f03c0; code.remove_prefix(sizeof word)) {
    std::memcpy(&word, code.data(), sizeof word);
    if ((word & 0xffe0001f) == 0x52800000) number = word >> 5 & 0xffff;                    // mov w0, #N
    if ((word & 0xffe0001f) == 0x72a00000 && number) *number |= (word >> 5 & 0xff) << 16;  // movk
  }
  return number;
}

inline bool is_jump_through_slot(std::string_view /*code*/) { return false; }

}  // namespace allocswap::processor
