// The engine of `compare` and `tune`: plan, screen, then duel.
#pragma once

#include "launcher/measure/log.h"
#include "launcher/measure/step.h"

namespace allocswap {

// The policy. It depends on nothing but its arguments, and is empty when the comparison is over.
std::optional<Step> next_step(const Comparison& comparison, const Candidates& candidates, const Costs& costs);

// Has the workload play each step. `find_candidates` is called once the program has been studied. The caller
// appends Ended, after an exception too. It goes on from the `earlier` events, if there are any.
void decide(Log& log, Workload& workload, const std::function<Candidates()>& find_candidates,
            const std::vector<Event>* earlier = nullptr);

// Gives the spec a row, and has the workload admit that.
const Row& enter(Log& log, Workload& workload, const Spec& spec, double expected_seconds = 0);

}  // namespace allocswap
