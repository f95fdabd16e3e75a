// How the budget is spent.
#pragma once

#include "launcher/measure/standings.h"
#include "launcher/measure/workload.h"

namespace allocswap {

// Fails if the budget is too small for a search.
Plan make_plan(const Comparison& comparison, const Costs& costs);

double time_to_keep_for_duel(const Comparison& comparison, const Standings& standings, const Costs& costs);

}  // namespace allocswap
