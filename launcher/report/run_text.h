// The words for what happened in one run.
#pragma once

#include "launcher/launch/launch.h"
#include "launcher/run/run_result.h"

namespace allocswap {

// Both are clauses about the command: "timed out after 10 s", "writes /tmp/x".
inline constexpr const char* kTurnsHugePagesOff =
    "The program turns huge pages off for itself, with prctl, so +thp can have no effect.";

std::string describe(const RunFailure& failure);
std::string describe(const SideEffect& effect);

// What the swap did not reach: programs of the tree, and memory that does not come from malloc.
Strings notes_on_reach(const RunSummary& summary, const Strings& command);
Strings notes_on_run(const RunSummary& summary, const Launch& launch, const Strings& command,
                     const Strings& only);

}  // namespace allocswap
