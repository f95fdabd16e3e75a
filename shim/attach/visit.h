// What the launcher asks of the library that it loads into a running process. The launcher includes this too.
#pragma once

#include "profiler/recording/layout.h"

namespace allocswap {

inline constexpr std::string_view kVisitorLibrary = "liballocswap-attach.so";

// The library's entry point takes one. The first two fields must never move: the library stays loaded, and
// may meet a later launcher.
struct VisitRequest {
  enum Outcome : uint32_t {
    kOtherVersion,
    kDone,
    kStillBusy,
    kAlreadyWatched,
    kUnknownAllocator,
    kCannotRecord
  };

  uint64_t magic = recording::kMagic;
  Outcome outcome = kOtherVersion;
  int recording = -1;  // A descriptor, which stays open. With none, the visit only ends an earlier recording.
};

}  // namespace allocswap
