// Leaves only part of a profile, with totals to match. The page does the same in its selection.js, and a test
// holds the two to the same figures.
#pragma once

#include <functional>

#include "profiler/format/profile.h"

namespace allocswap {

// A matcher is given the functions, the source files and the modules of a stack. An empty one is not asked.
using Matcher = std::function<bool(const std::string&)>;
void filter_sites(Profile& profile, const Matcher& focus, const Matcher& ignore);

void keep_processes(Profile& profile, const std::function<bool(const ProcessSummary&)>& is_wanted);

// To the moments between two times. Fails if there are too few.
void keep_time(Profile& profile, double from, double to);

}  // namespace allocswap
