#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace allocswap {

struct FunctionRange {
  uint64_t start = 0, size = 0;
};

// The functions that the file's .eh_frame describes, in order. Stripped files have these too.
std::vector<FunctionRange> read_function_ranges(const std::string& path);

}  // namespace allocswap
