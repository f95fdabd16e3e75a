#pragma once

#include <string>

namespace allocswap {

// Why a preload does not reach all of a program.
struct Obstacle {
  enum Kind {
    // It serves a part of the memory.
    kGoWithC,
    // It has no effect, and does no harm.
    kStatic,
    kStaticGo,
    kSetuid,
    kSetgid,
    kCapabilities,
    // It could crash the program or make it print errors, and so is left out.
    k32Bit,
    kForeign,
    kMusl,
    kSanitizer,
    kOwnMalloc,
    kOwnApi,  // No obstacle if the backend is the allocator that it links.
    // Only a run shows these.
    kOtherAllocator,
    kNoProcessTookIt,
    kWorkerLacksIt,
  };

  Kind kind;
  std::string program = {};
  std::string allocator = {};
  std::string symbol = {};

  [[nodiscard]] bool is_partial() const { return kind == kGoWithC; }
  [[nodiscard]] bool is_harmful() const { return kind >= k32Bit; }
};

}  // namespace allocswap
