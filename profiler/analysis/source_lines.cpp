#include "profiler/analysis/source_lines.h"

#include <dwarf.h>

#include <algorithm>

#include "profiler/analysis/names.h"

namespace allocswap {
namespace {

constexpr int kDeepestScope = 200;

std::string name_of(Dwarf_Die* function) {
  Dwarf_Attribute attribute;
  for (const unsigned name : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
    if (const char* text = dwarf_formstring(dwarf_attr_integrate(function, name, &attribute)))
      return demangle(text);
  }
  return "";
}

Dwarf_Word number_in(Dwarf_Die* die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(die, name, &attribute), &value);
  return value;
}

}  // namespace

SourceLines::SourceLines(Dwarf* dwarf) {
  Dwarf_Die die;
  for (Dwarf_CU* unit = nullptr; dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) == 0;) {
    add(die, units_);
  }
}

void SourceLines::add(Dwarf_Die die, Index& index) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0;) {
    if (start > 1 && end > start)
      index.try_emplace(start, Covered{end, die});  // Discarded code is at 0 or 1.
  }
}

// A lambda's code can be described inside a class inside a function, so every level is searched.
void SourceLines::add_functions(Dwarf_Die parent, Index& index, int depth) {
  Dwarf_Die die;
  if (depth > kDeepestScope || dwarf_child(&parent, &die) != 0) return;
  do {
    const int tag = dwarf_tag(&die);
    if (tag == DW_TAG_subprogram) add(die, index);
    if (tag != DW_TAG_inlined_subroutine) add_functions(die, index, depth + 1);
  } while (dwarf_siblingof(&die, &die) == 0);
}

Dwarf_Die* SourceLines::find(Index& index, uint64_t address) {
  auto after = index.upper_bound(address);
  return after != index.begin() && address < (--after)->second.end ? &after->second.die : nullptr;
}

// The function, then each call inlined at `address`, outermost first.
std::vector<Dwarf_Die> SourceLines::inline_chain(Dwarf_Die function, uint64_t address) {
  std::vector<Dwarf_Die> chain{function};
  Dwarf_Die* scope = &function;
  for (int depth = 0; depth < kDeepestScope; ++depth) {
    const auto [inner, is_new] = inner_scopes_.try_emplace(scope->addr);
    if (Dwarf_Die child; is_new && dwarf_child(scope, &child) == 0) {
      do add(child, inner->second);
      while (dwarf_siblingof(&child, &child) == 0);
    }
    scope = find(inner->second, address);
    if (scope == nullptr) break;
    if (dwarf_tag(scope) == DW_TAG_inlined_subroutine) chain.push_back(*scope);
  }
  return chain;
}

std::vector<SourceLine> SourceLines::at(uint64_t address) {
  Dwarf_Die* unit = find(units_, address);
  if (unit == nullptr) return {};
  const auto [functions, is_new] = inner_scopes_.try_emplace(unit->addr);
  if (is_new) {
    // With split DWARF the unit has only the lines, and its functions are in a .dwo file.
    Dwarf_Die split{};
    uint8_t type = 0;
    dwarf_cu_info(unit->cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr);
    add_functions(type == DW_UT_skeleton && split.addr != nullptr ? split : *unit, functions->second, 0);
  }
  const Dwarf_Die* function = find(functions->second, address);

  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(unit, &files, nullptr);
  Dwarf_Line* row = dwarf_getsrc_die(unit, address);
  const char* file = dwarf_linesrc(row, nullptr, nullptr);
  int line = 0;
  dwarf_lineno(row, &line);
  if (function == nullptr) return {{"", file != nullptr ? file : "", line}};
  std::vector<SourceLine> lines;
  std::vector<Dwarf_Die> chain = inline_chain(*function, address);
  std::reverse(chain.begin(), chain.end());
  for (Dwarf_Die& scope : chain) {
    lines.push_back({name_of(&scope), file != nullptr ? file : "", line});
    file = dwarf_filesrc(files, number_in(&scope, DW_AT_call_file), nullptr, nullptr);
    line = static_cast<int>(number_in(&scope, DW_AT_call_line));
  }
  return lines;
}

}  // namespace allocswap
