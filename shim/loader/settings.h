// What the launcher tells injected code, through the environment. The launcher includes this too.
#pragma once

#include <array>

#include "profiler/recording/layout.h"

namespace allocswap::settings {

// A comma-separated list of the words below, some with "=VALUE".
inline constexpr const char* kVariable = "ALLOCSWAP_OPTIONS";
inline constexpr const char* kNoHugePages = "nothp";
inline constexpr const char* kAllowHugePages = "allowthp";  // Undoes an inherited "nothp".
inline constexpr const char* kTrimMilliseconds = "trim_ms";
inline constexpr const char* kPrefault = "prefault";
inline constexpr const char* kBackgroundThreads = "background_thread";  // The spec asks for jemalloc's.
inline constexpr const char* kPrefix = "prefix";  // The backend names its functions PREFIXmalloc and so on.
inline constexpr const char* kUseLibc = "libc";   // Pass over an allocator that the program links.
inline constexpr const char* kAlign16 = "align16";
inline constexpr const char* kNoChildren = "no-children";
// Without this word, the first library in LD_PRELOAD that follows one of ours is an allocator that we added.
inline constexpr const char* kNoAllocator = "no-allocator";

inline constexpr size_t kPrefaultedPage = 2 << 20;             // +prefault needs huge pages of this size.
inline constexpr int kPopulateRead = 22, kPopulateWrite = 23;  // For madvise, from Linux 5.14.

// The thread of +prefault and +trim.
inline constexpr const char* kHelperThreadName = "allocswap";

inline constexpr const char* kPreloadSeparators = " :";
// The builds of the shim that record nothing. Deployed lines name their files, so these names never change.
inline constexpr std::string_view kShimForChildren = "guide", kShimOnLibc = "gaps", kShimOnOthers = "cxx",
                                  kShimThatRoutes = "route";
// The library that only checks and steers the programs that a process starts. Each shim does that too.
inline constexpr std::string_view kChildrenOnlyLibrary = "liballocswap-guide.so";
inline constexpr std::string_view kDirectLibrary = "liballocswap-direct.so";

// Only one of these is preloaded, in front.
constexpr bool is_shim(std::string_view path) {
  return recording::is_own_library(path) &&
         path.find("-thp-", path.rfind('/') + 1) == std::string_view::npos && !path.ends_with(kDirectLibrary);
}

// To undo our changes: "NAME=DIGEST" for each variable that we set, comma-separated, and the earlier value of
// each that had one. The digest tells whether a script has set the variable since.
inline constexpr const char* kChangedNames = "ALLOCSWAP_SET";
inline constexpr std::string_view kEarlierValuePrefix = "ALLOCSWAP_WAS_";
constexpr uint16_t digest(std::string_view value) {
  uint16_t sum = 0;
  for (const unsigned char letter : value) sum = sum * 31 + letter;
  return sum;
}

// For --only: the patterns, numbered from 1, and each variable that a matching program is to get. There,
// LD_PRELOAD holds our own entries alone.
inline constexpr std::string_view kPatternPrefix = "ALLOCSWAP_ONLY_";
inline constexpr std::string_view kForMatchPrefix = "ALLOCSWAP_FOR_MATCH_";

}  // namespace allocswap::settings
