// The engine of `compare` and `tune`: plan, screen, then duel.
#pragma once

#include "launcher/measure/screen.h"

namespace allocswap {

// `make_field` is called once the program has been studied. A search leaves only the rows that were timed
// on fresh rounds, and those that failed, or after an interruption the leader so far.
void decide(Comparison& comparison, Rounds& rounds, const std::function<Field()>& make_field);
// The specs that are rows already, in their order if the user named them.
Field listed_field(const Comparison& comparison);

}  // namespace allocswap
