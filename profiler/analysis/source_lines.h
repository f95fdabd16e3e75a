#pragma once

#include <elfutils/libdw.h>

#include <map>
#include <vector>

#include "profiler/format/profile.h"

namespace allocswap {

// Files, lines and inlined functions, from one file's DWARF.
class SourceLines {
 public:
  explicit SourceLines(Dwarf* dwarf);
  // Innermost first. Empty if nothing is described there.
  std::vector<SourceLine> at(uint64_t address);

 private:
  struct Covered {
    uint64_t end;
    Dwarf_Die die;
  };
  using Index = std::map<uint64_t, Covered>;  // By start address.

  static void add(Dwarf_Die die, Index& index);
  static void add_functions(Dwarf_Die parent, Index& index, int depth);
  static Dwarf_Die* find(Index& index, uint64_t address);
  std::vector<Dwarf_Die> inline_chain(Dwarf_Die function, uint64_t address);

  Index units_;  // Built from the units themselves, since clang writes no .debug_aranges.
  std::map<const void*, Index>
      inner_scopes_;  // A unit's functions, and the scopes directly within any other.
};

}  // namespace allocswap
