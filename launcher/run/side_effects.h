// Finds out whether copies of a command could get in each other's way, by tracing one run of it.
#pragma once

#include <sys/types.h>

#include <array>
#include <map>
#include <optional>

namespace allocswap {

struct SideEffect {
  enum Kind {
    kWritesFile,
    kRemovesFiles,
    kCreatesFiles,
    kChangesFiles,
    kTakesLock,
    kUsesSocket,
    kSharesMemory,
    kSendsSignal,
    kLeavesGroup,
    kUntraceable,
  };

  Kind kind;
  std::array<char, 256> path{};  // Not a string, as it lies in shared memory.
};

class SideEffectTracer {
 public:
  // In the parent, before the child goes on. False where tracing is not allowed.
  static bool attach(pid_t child);
  // In the child, once attached: stop at the system calls that matter, and at no others.
  static bool install_filter();

  // Handles a stop that wait4 reported, and lets the thread go on.
  void on_stop(pid_t thread, int wait_status);
  [[nodiscard]] const std::optional<SideEffect>& first_effect() const { return first_effect_; }

 private:
  std::map<pid_t, size_t> rules_in_progress_;
  std::optional<SideEffect> first_effect_;
};

}  // namespace allocswap
