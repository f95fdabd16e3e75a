// Why a running process was left as it was.
#pragma once

#include <sys/types.h>

namespace allocswap {

struct Refusal {
  enum Kind {
    kNone,
    kEnded,
    // The kernel forbids it.
    kOtherUser,
    kNotDumpable,
    kYama,    // `number` is its level.
    kTraced,  // `number` is the tracer.
    kForbidden,
    // It is not a kind of process that we can enter.
    kNoGlibc,
    kOldGlibc,
    kLibcUnreadable,
    kUnknownAllocator,
    kSystemCallFilter,
    kUnreadableFilter,
    kDirectCalls,
    kShadowStack,
    kOtherVersion,
    // Not now.
    kStopped,
    kAlreadyWatched,
    kNoSafeMoment,
    kNoAnswer,
    kLongTransfer,
    kCannotLoad,  // `number` is an errno.
    kCannotRecord,
  };

  Kind kind = kNone;
  int number = 0;
  pid_t pid = 0;

  // A container's init is often static, and the programs under it can still be recorded.
  [[nodiscard]] bool may_be_wrapper() const { return kind == kNoGlibc || kind == kCannotLoad; }
};

}  // namespace allocswap
