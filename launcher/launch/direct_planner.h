// Finds the call sites of one file by decoding its functions.
#pragma once

#include <string>

namespace allocswap {

// The bytes of a direct::Plan. A file that cannot be analysed gets an empty plan.
std::string plan_direct_calls(const std::string& path);

}  // namespace allocswap
