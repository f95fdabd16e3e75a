// Finds out whether copies of a command could get in each other's way, and which files it writes, by tracing
// one run of it.
#pragma once

#include <sys/types.h>

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>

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

  // Under the names that they were given last. Some may be gone.
  [[nodiscard]] const std::set<std::string>& written_files() const { return written_; }

 private:
  struct Call {
    size_t rule = 0;
    std::string old_path = {}, new_path = {};
  };

  std::optional<SideEffect> note_opening(pid_t thread, int64_t descriptor);
  void note_new_name(const Call& call);

  std::map<pid_t, Call> calls_in_progress_;
  std::set<std::string> written_;
  std::optional<SideEffect> first_effect_;
};

}  // namespace allocswap
