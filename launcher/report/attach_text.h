// The words for attaching to a running process.
#pragma once

#include <vector>

#include "launcher/attach/visit.h"

namespace allocswap {

// A clause about the process, and the cure.
std::string describe(const Refusal& refusal);
// Each list begins with the root, if that was visited. `departures` are the results of detaching.
Strings notes_on_visits(const std::vector<VisitResult>& arrivals, const std::vector<VisitResult>& departures);
// `duration` is infinite if there is none.
std::string attached_line(pid_t root, size_t processes, double duration);

}  // namespace allocswap
