// Makes the profile that a report shows from those that were saved.
#pragma once

#include <functional>

#include "profiler/format/profile.h"

namespace allocswap {

// Takes what libc, the loader and the C++ runtime keep on purpose out of the bytes that were never freed.
void set_aside_runtime(Profile& profile);

// A matcher is given the functions, the source files and the modules of a stack. An empty one is not asked.
using Matcher = std::function<bool(const std::string&)>;
void filter_sites(Profile& profile, const Matcher& focus, const Matcher& ignore);

// Runs have no time in common, so the sum has no moments.
void merge(Profile& sum, Profile more);

// `newer`, with the sites of `base` added and marked.
Profile with_base(Profile newer, Profile base);

}  // namespace allocswap
