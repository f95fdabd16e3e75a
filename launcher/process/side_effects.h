// Finds out whether copies of a command could get in each other's way, by tracing one run of it.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>

namespace allocswap {

class SideEffectTracer {
 public:
  // In the parent, before the child goes on. False where tracing is not allowed.
  static bool attach(pid_t child);
  // In the child, once attached: stop at the system calls that matter, and at no others.
  static bool install_filter();

  // Handles a stop that wait4 reported, and lets the thread go on.
  void on_stop(pid_t thread, int wait_status);
  // The first thing seen, as in "writes /tmp/x". Empty if there was none.
  [[nodiscard]] const std::string& finding() const { return finding_; }

 private:
  std::map<pid_t, size_t> rules_in_progress_;
  std::string finding_;
};

}  // namespace allocswap
