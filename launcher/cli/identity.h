// What must be the same, for the rounds of two comparisons to be added up.
#pragma once

#include "launcher/cli/comparison_options.h"
#include "launcher/report/saved_rounds.h"

namespace allocswap {

// The command line, the allocators and the machine.
Identity identity_of_request(const ComparisonRequest& request, const std::vector<Variant>& variants);
// Once stock has run: the program, the files that it is given, and what it made of them.
Identity identity_of_work(const ComparisonRequest& request, const Comparison& comparison);
// Fails, and names it, if something that both know has changed.
void require_same(const Identity& saved, const Identity& present, const std::string& path);

}  // namespace allocswap
