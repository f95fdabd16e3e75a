#pragma once

#include "profiler/format/profile.h"

namespace allocswap {

// Makes up for what an older format lacks, so that nothing else needs to know a profile's version.
void migrate(Profile& profile, int version);

}  // namespace allocswap
