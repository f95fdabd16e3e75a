// Any other 64-bit processor. No register has a number here, so libunwind follows every frame.
// Include processor.h, not this.
#pragma once

#include <cfenv>

// POWER restores a register after a call to another library, so none can be a jump.
#ifdef __powerpc64__
#define ALLOCSWAP_HAS_NO_TAIL_CALLS
#endif

namespace allocswap::processor {

inline constexpr size_t kLargestPage = 64 << 10;
inline constexpr std::string_view kUsualLoader;
inline constexpr bool kPageChangesAreFences = false;

inline constexpr uint64_t kFramePointer = UINT64_MAX, kStackPointer = UINT64_MAX;
inline constexpr bool kCallsPush = false;
inline constexpr SignalOffsets kSignalOffsets{};
inline constexpr std::string_view kSignalReturn, kTrampolineEnd;

[[gnu::always_inline]] inline Registers caller_registers() {
  return {reinterpret_cast<uintptr_t>(__builtin_return_address(0)), 0, 0};
}

inline void add_unshared(std::atomic<uint64_t>& word, uint64_t amount) {
  word.store(word.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
}

inline uintptr_t without_signature(uintptr_t address) { return address; }
inline long bare_system_call(long /*number*/, ...) { return -1; }
inline bool checks_tags() { return false; }

class KeepFloatState {
 public:
  KeepFloatState() { feholdexcept(&saved_); }
  KeepFloatState(const KeepFloatState&) = delete;
  KeepFloatState& operator=(const KeepFloatState&) = delete;
  ~KeepFloatState() { fesetenv(&saved_); }

 private:
  fenv_t saved_;
};

inline std::optional<int> returned_constant(std::string_view /*code*/) { return std::nullopt; }
inline bool is_jump_through_slot(std::string_view /*code*/) { return false; }

}  // namespace allocswap::processor
