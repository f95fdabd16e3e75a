// From figures to a recommendation, and the sentences that explain it.
#pragma once

#include "launcher/compare/comparison.h"

namespace allocswap {

// Twice the memory must buy about 7% more speed. Among ties, the simplest spec wins.
const Row& recommend(const Comparison& comparison);

struct Advice {
  const Row* recommended;
  Strings sentences;
  Strings commands;  // Lines to paste.
};
Advice advise(const Comparison& comparison, const Row& recommended);

// The shell line that runs the variant.
std::string paste_line(const Variant& variant);
// "1.33x as fast (25% less time)"
std::string describe_speedup(double speedup);

}  // namespace allocswap
