#pragma once

#include "kernel/system_call.h"

namespace allocswap::capture {

// A FilterWatch that also prepares the recorder for what the program's call may take from it.
class SandboxWatch {
 public:
  explicit SandboxWatch(const SystemCall& call);
  long finish(long result);

 private:
  bool had_every_call_;
  FilterWatch filter_;
};

}  // namespace allocswap::capture
