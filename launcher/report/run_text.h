// The words for what happened in one run.
#pragma once

#include "launcher/launch/launch.h"
#include "launcher/run/run_result.h"

namespace allocswap {

// Both are clauses about the command: "timed out after 10 s", "writes /tmp/x".
std::string describe(const RunFailure& failure);
std::string describe(const SideEffect& effect);

inline constexpr const char* kPythonNote =
    "Python keeps small objects in a heap of its own; with PYTHONMALLOC=malloc they reach the allocator too.";
// What a reader of a recorded run's figures must know.
Strings notes_on_run(const RunSummary& summary, const Launch& launch, const Strings& command,
                     const Strings& only);
Strings notes_on_left_out(const RunSummary& summary);

}  // namespace allocswap
