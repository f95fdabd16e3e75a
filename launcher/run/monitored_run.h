#pragma once

#include <memory>

#include "launcher/run/monitor.h"
#include "launcher/system/process_tree.h"
#include "support/file.h"

namespace allocswap {

// The launcher's handle on one run. The command waits, ready to exec, until it is first resumed.
// Destroying the handle ends the whole tree.
class MonitoredRun {
 public:
  explicit MonitoredRun(const RunPlan& plan);
  MonitoredRun(const MonitoredRun&) = delete;
  MonitoredRun& operator=(const MonitoredRun&) = delete;
  ~MonitoredRun() { abandon(); }

  void resume();
  // Stops the tree. Returns the last moment at which the program was seen running, since a system call
  // or an exit in progress goes on despite the signal.
  double pause();
  // True once the command has ended. Returns early on a signal.
  [[nodiscard]] bool wait(double seconds) const;
  // For a plan that spares daemons. Ask once, after the command has ended.
  [[nodiscard]] bool left_daemons() const;
  // True once those have ended too.
  [[nodiscard]] bool is_all_over() const;
  // Ends what is left of the tree, as the plan says. The first does not wait for that.
  void let_go();
  const MonitorReport& abandon();

  [[nodiscard]] pid_t pid() const { return report_->pid; }
  [[nodiscard]] std::vector<ProcessStatus> members() { return tree_.descendants(); }
  [[nodiscard]] double cpu_seconds() { return tree_.cpu_seconds(); }
  // The end of what it has logged.
  [[nodiscard]] std::string log(size_t limit = SIZE_MAX) const;

 private:
  struct Unmap {
    void operator()(MonitorReport* report) const;
  };

  std::unique_ptr<MonitorReport, Unmap> report_;
  Descriptor channel_, gate_, exit_event_;
  pid_t monitor_ = 0;
  ProcessTree tree_{0};
};

}  // namespace allocswap
