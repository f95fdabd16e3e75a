// Rewrites the call sites of one loaded file.
#pragma once

#include "shim/direct/plan.h"
#include "shim/loader/loaded_object.h"

namespace allocswap::direct {

// Where a GOT entry leads. An address of 0 leaves its sites alone.
struct Callee {
  uintptr_t address;
  const Leaf* leaf;
};

struct Tally {
  uint64_t bound = 0, inlined = 0, pages = 0;
};

// `callees` has an item for each slot of the plan.
void patch_sites(const shim::LoadedObject& object, const Plan& plan, const Callee* callees, Tally& tally);

}  // namespace allocswap::direct
