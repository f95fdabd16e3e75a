#pragma once

#include <cstdint>

namespace allocswap {

// For a process that talks to a stranger: it ends after that time, and can take only so much more memory.
void limit_this_process(unsigned seconds, int64_t more_bytes);

}  // namespace allocswap
