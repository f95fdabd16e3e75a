#pragma once

#include <sched.h>

#include "launcher/system/process_tree.h"

namespace allocswap {

// Moves us to the processor that `turn` picks, and while it lives keeps the threads of `processes` off that
// one. So a thread that we wake starts elsewhere, and cannot hold us up until it is free again.
class Placement {
 public:
  Placement(const std::vector<ProcessStatus>& processes, size_t turn);
  Placement(const Placement&) = delete;
  Placement& operator=(const Placement&) = delete;
  ~Placement();

 private:
  template <typename Change>
  void confine(pid_t thread, Change change);

  std::vector<std::pair<pid_t, cpu_set_t>> allowed_before_;
};

}  // namespace allocswap
