// Writing LD_PRELOAD.
#pragma once

#include <string>
#include <string_view>

#include "launcher/backend/notice.h"
#include "launcher/system/environment.h"

namespace allocswap {

std::string own_library_name(std::string_view job);

// The path of the allocator that LD_PRELOAD names, or nothing.
std::string preloaded_allocator(const Environment& environment);

// Puts `paths` in front of what the user preloads. An outer call's shim goes, and if `swaps`, so does
// any other allocator: two of them would free each other's blocks. Returns the entries for `paths`.
std::string set_preloads(const Strings& paths, bool swaps, Environment& environment, Notices& notices);

}  // namespace allocswap
