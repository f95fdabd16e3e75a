// What the first runs lead us to expect of a program, before any spec has been tried.
#pragma once

#include "launcher/measure/comparison.h"

namespace allocswap {

// From the baseline's counted run.
AllocationPattern allocation_pattern_of(const Comparison& comparison);

Model::Expectations expect_of_speed(const Comparison& comparison);
Model::Expectations expect_of_memory(const Comparison& comparison);

}  // namespace allocswap
