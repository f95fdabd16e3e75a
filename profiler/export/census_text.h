// What a census found, or why there was none.
#pragma once

#include "profiler/format/profile.h"

namespace allocswap {

// "the process hides its memory from us"
std::string why_not_examined(const CensusOfProcess& census);
// "2 processes not examined: ...", or nothing.
std::string processes_not_examined(const Profile& profile);
// "1.20 MiB ±9% lost, as of 12.3 s", or "not examined: ...".
std::string census_sentence(const Profile& profile);

}  // namespace allocswap
