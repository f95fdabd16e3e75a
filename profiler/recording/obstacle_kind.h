#pragma once

#include <array>
#include <cstdint>

namespace allocswap {

// Why a preload does not reach all of a program.
struct ObstacleKinds {
  enum Kind : uint32_t {
    kNone,
    // It serves a part of the memory.
    kGoWithC,
    // It has no effect, and does no harm.
    kStatic,
    kStaticGo,
    kSetuid,
    kSetgid,
    kCapabilities,
    kEnvironmentCleared,
    // Any library of ours could stop the program or make it print errors.
    k32Bit,
    kForeign,
    kMusl,
    kOldLibc,
    kSanitizer,
    kFilesOutOfReach,
    kUnreadable,
    kSandbox,
    // The swap could crash it.
    kOwnMalloc,
    kOwnApi,  // No obstacle if the backend is the allocator that it links.
    kOwnRuntime,
    kAuditor,
    // Only a run shows these.
    kOtherAllocator,
    kNoProcessTookIt,
    kWorkerLacksIt,
  };

  // For JSON.
  static constexpr std::array<const char*, kOtherAllocator> kNames{"none",          "go",
                                                                   "static",        "static-go",
                                                                   "setuid",        "setgid",
                                                                   "capabilities",  "environment-cleared",
                                                                   "32-bit",        "foreign",
                                                                   "musl",          "old-glibc",
                                                                   "sanitizer",     "files-out-of-reach",
                                                                   "unreadable",    "sandbox",
                                                                   "own-malloc",    "own-api",
                                                                   "own-libstdc++", "auditor"};

  static constexpr bool is_left_out(Kind kind) { return kind >= kStatic; }
  static constexpr bool is_harmful(Kind kind) { return kind >= k32Bit; }
  static constexpr bool takes_no_preload(Kind kind) { return kind >= kStatic && kind < kOwnMalloc; }
};

}  // namespace allocswap
