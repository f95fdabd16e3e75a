// Tries an allocator on a small program, to see what our modifiers really do with it on this machine.
#pragma once

#include <array>
#include <optional>

#include "launcher/backend/library.h"

namespace allocswap {

struct Trial {
  enum Subject { kMalloc, kHugePages, kKeep, kLean, kTrim };
  enum Outcome { kWorks, kNoEffect, kFailed, kNotOffered };

  Subject subject;
  Outcome outcome = kNotOffered;
  // Of the calls that it served, of the heap on huge pages, of freed memory kept, or of that given back.
  double share = 0;
  int wait_status = 0;
};

// The share that counts as taking effect.
inline constexpr double kShareThatWorks = 0.7;

// `backend` is the name or the path of `library`. One trial for each subject, in order.
std::vector<Trial> check_backend(const std::string& backend, const Library& library);

}  // namespace allocswap
