#pragma once

#include "launcher/system/process_tree.h"
#include "profiler/format/summary.h"
#include "support/text.h"

namespace allocswap {

// Everything that a snapshot can tell by itself.
RunSummary summarise(const Snapshot& snapshot);
// Adds what the kernel told of the run, and what follows from the two together.
void add_resource_use(RunSummary& summary, const ResourceUse& use, int wait_status);

std::set<int> still_running(const RunSummary& summary);
// Python has a heap of its own for small objects, unless it is told not to.
bool hides_objects_in_python(const RunSummary& summary, const Strings& command);
SpecTraits traits_of(const std::string& spec_text);

}  // namespace allocswap
