// What makes `tune` more than `compare`: a field of specs that grows around those that do well.
#pragma once

#include "launcher/measure/screen.h"
#include "launcher/tune/candidates.h"

namespace allocswap {

// The program must have been studied. A backend that cannot reach it becomes a row that says so.
Field search_field(Comparison& comparison, Rounds& rounds, SearchSpace space);

}  // namespace allocswap
