// Rough costs on today's machines, for judging what could matter. None of them is ever reported.
#pragma once

namespace allocswap {

inline constexpr double kSecondsPerCall = 20e-9;
inline constexpr double kSecondsPerFault = 1e-6;
// In a virtual machine whose host must first supply the page.
inline constexpr double kSecondsPerFreshByte = 1e-9;

}  // namespace allocswap
