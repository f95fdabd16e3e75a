// What makes `tune` more than `compare`: candidates that grow around those that do well.
#pragma once

#include "launcher/measure/decide.h"
#include "launcher/tune/candidates.h"

namespace allocswap {

// The program must have been studied. A backend that cannot reach it becomes a row that says so.
Candidates search_candidates(Log& log, Workload& workload, SearchSpace space);

}  // namespace allocswap
