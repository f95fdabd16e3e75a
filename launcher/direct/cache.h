// Keeps the plans of +direct in the user's cache folder.
#pragma once

#include <string>

#include "launcher/process/environment.h"
#include "launcher/target/target.h"

namespace allocswap {

// The subcommand of allocswap-tools that takes a folder and files, and writes their plans.
inline constexpr const char* kPlanCommand = "plan-direct-calls";

// Makes the plans that `target` lacks, and names their folder in `environment`. False, with a note,
// where +direct cannot work.
bool prepare_direct_calls(const Target& target, Environment& environment, Strings& notes);

}  // namespace allocswap
