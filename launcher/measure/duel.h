// The second stage: fresh rounds against stock, for the rows that could change the answer. When none
// could, the time goes to the rest of the table.
#pragma once

#include "launcher/measure/step.h"

namespace allocswap {

// Empty once every row is settled, or the budget is spent.
std::optional<Step> next_in_duel(const Comparison& comparison, const Costs& costs);
// Under --runs there is no duel, but a row may still need its rested rounds.
std::optional<Step> next_after_fixed_rounds(const Comparison& comparison, const Costs& costs);

}  // namespace allocswap
