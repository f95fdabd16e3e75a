// The environment for a program that must not simply inherit ours.
#pragma once

#include <alloca.h>

#include "shim/loader/environment.h"

namespace allocswap::shim {

enum class Change {
  kNone,
  kTakeOut,   // As it was before the launcher changed it.
  kForMatch,  // What --only keeps for a matching program.
};

// Writes into `entries` and `text`, which have the room that with_change gives them.
void apply_change(Change change, Variables variables, char** entries, char* text);
size_t count_variables(Variables variables);
size_t length_of_preloads(Variables variables);

// Calls `use` with the changed variables. They are on the stack, since a child of vfork has no heap of its
// own.
template <typename Use>
auto with_change(Change change, Variables variables, Use use) {
  if (change == Change::kNone) return use(variables);
  const size_t most = count_variables(variables) * (change == Change::kForMatch ? 3 : 1) + 1;
  auto** entries = static_cast<char**>(alloca(most * sizeof(char*)));
  apply_change(change, variables, entries, static_cast<char*>(alloca(length_of_preloads(variables) + 16)));
  return use(entries);
}

// The entry of `preloads` that is an allocator of our choosing, or an empty one. `words` may be null.
std::string_view added_allocator(std::string_view preloads, const char* words);

// These change this process's own environment. The second undoes kForMatch, and says whether it had to.
void take_out_of_own_environment();
bool end_match();

}  // namespace allocswap::shim
