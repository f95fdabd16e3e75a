// Makes the profile that a report shows from those that were saved.
#pragma once

#include "profiler/format/profile.h"

namespace allocswap {

// Takes what libc, the loader and the C++ runtime keep on purpose out of the bytes that were never freed.
void set_aside_runtime(Profile& profile);

// Runs have no time in common, so the sum has no moments.
void merge(Profile& sum, Profile more);

// `newer`, with the sites of `base` added at the end and marked.
Profile with_base(Profile newer, Profile base);

}  // namespace allocswap
