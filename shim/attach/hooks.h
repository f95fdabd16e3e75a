// The functions that stand between a running program and its allocator.
#pragma once

#include <span>

namespace allocswap::shim {

struct Hook {
  enum Family {
    kCore,
    kDerived,  // libc builds it on the core functions, through slots that are hooked.
    kOperator,
    kSystem
  };

  const char* name;
  Family family;
  void* wrapper;
  void*& real;  // Null while the function is not hooked. It is never cleared, as a wrapper's address may be
                // kept.
};

// The first is malloc's.
std::span<const Hook> all_hooks();

}  // namespace allocswap::shim
