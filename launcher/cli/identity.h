// What must be the same, for the rounds of two comparisons to be added up.
#pragma once

#include "launcher/cli/comparison_options.h"
#include "launcher/report/saved_rounds.h"

namespace allocswap {

// The command line, the allocators and the machine.
Identity identity_of_request(const ComparisonRequest& request, const std::vector<Variant>& variants);
// Once stock has run: the program, the files that it is given, and what it made of them.
Identity identity_of_work(const ComparisonRequest& request, const Comparison& comparison);
// An output may turn out to vary only after many runs.
Identity without_varying_outputs(Identity identity, const Quirks& quirks);
// Another --rest makes only the rested rounds void.
void drop_other_rests(SavedRounds& saved, const Identity& present);
// Fails, and names it, if something that both know has changed.
void require_same(const Identity& saved, const Identity& present, const std::string& path);

}  // namespace allocswap
