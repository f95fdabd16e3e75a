#pragma once

namespace allocswap::shim {

inline constexpr const char* kSetNewHandler = "_ZSt15set_new_handlerPFvvE";

// The function of that mangled name in the program's C++ runtime.
void* find_runtime_function(const char* name);

}  // namespace allocswap::shim
