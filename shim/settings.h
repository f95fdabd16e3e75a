// What the launcher tells injected code, through the environment. The launcher includes this too.
#pragma once

#include <array>

namespace allocswap::settings {

// A comma-separated list of the words below, some with "=VALUE".
inline constexpr const char* kVariable = "ALLOCSWAP_OPTIONS";
inline constexpr const char* kNoHugePages = "nothp";
inline constexpr const char* kAllowHugePages = "allowthp";  // Undoes an inherited "nothp".
inline constexpr const char* kTrimMilliseconds = "trim_ms";
inline constexpr const char* kPrefix = "prefix";  // The backend names its functions PREFIXmalloc and so on.
inline constexpr const char* kUseLibc = "libc";   // Pass over an allocator that the program links.
inline constexpr const char* kAlign16 = "align16";
inline constexpr const char* kNoChildren = "no-children";

// To undo our changes: the names that we set, comma-separated, and the earlier value of each that had one.
inline constexpr const char* kChangedNames = "ALLOCSWAP_SET";
inline constexpr const char* kEarlierValuePrefix = "ALLOCSWAP_WAS_";

// A program that defines one of these has C++ operators of its own, which must not meet the backend's.
inline constexpr std::array kReplaceableOperators{
    "_Znwm", "_Znam", "_ZdlPv", "_ZdaPv", "_ZnwmSt11align_val_t", "_ZdlPvSt11align_val_t"};

}  // namespace allocswap::settings
