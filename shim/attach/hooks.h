// The functions that stand between a running program and its allocator.
#pragma once

#include <span>

#include "shim/route/functions.h"

namespace allocswap::shim {

struct Hook {
  const Function* function;
  void* wrapper;
  void** real;  // Null while the function is not hooked. It is never cleared, as a wrapper's address may be
                // kept.

  [[nodiscard]] const char* name() const { return function->name.data(); }
};

std::span<const Hook> all_hooks();

}  // namespace allocswap::shim
