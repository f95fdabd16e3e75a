#pragma once

#include <chrono>
#include <ctime>

namespace allocswap {

// Seconds on the monotonic clock.
inline double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Seconds of processor time that this process has used.
inline double cpu_time() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

}  // namespace allocswap
