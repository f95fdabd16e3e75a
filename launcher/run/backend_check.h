// Tries an allocator on a small program, to see what our modifiers really do with it on this machine.
#pragma once

#include "launcher/backend/library.h"

namespace allocswap {

struct ProbeResult {
  enum Subject { kMalloc, kHugePages, kKeep, kLean, kTrim };
  enum Outcome { kWorks, kNoEffect, kFailed, kNotOffered };

  Subject subject;
  Outcome outcome = kNotOffered;
  // Of the calls that it served, of the heap on huge pages, of freed memory kept, or of that given back.
  double share = 0;
  int wait_status = 0;

  [[nodiscard]] bool is_fault() const { return outcome == kNoEffect || outcome == kFailed; }
};

struct BackendCheck {
  Library library;
  std::vector<ProbeResult> trials;  // One for each subject, in order.
};

// `backend` is a name or a path.
BackendCheck check_backend(const std::string& backend);

}  // namespace allocswap
