// --fail-on, which makes a comparison a gate for CI.
#pragma once

#include "launcher/measure/comparison.h"

namespace allocswap {

void add_verdicts(const std::string& list, std::vector<Verdict>& verdicts);
// The exit code, with the reasons on stderr. Fails where it would otherwise pass for want of time.
int apply_gate(const std::vector<Verdict>& failing, const Comparison& comparison);

}  // namespace allocswap
