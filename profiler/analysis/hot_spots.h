// Sites, gathered by the code that a user can act on.
#pragma once

#include <string>
#include <vector>

#include "profiler/analysis/profile.h"

namespace allocswap {

struct HotSpot {
  std::string function;
  std::string place;  // "file.c:12", or the library's name.
  Strings callers;    // Of its largest stack, nearest first.
  std::string module;
  bool named = false;
  SiteFigures figures;
};

// Largest first by `metric`. `by_line` tells apart the calls in one function; a comparison of two
// builds must not, since lines move.
std::vector<HotSpot> find_hot_spots(const Profile& profile, const SiteMetric& metric, bool by_line = true);

struct NamedStack {
  std::vector<uint32_t> functions;  // Into NamedStacks::names, outermost first.
  SiteFigures figures;
};
struct NamedStacks {
  Strings names;
  std::vector<NamedStack> stacks;
};
// Whole stacks by short function names, summed over processes.
NamedStacks name_stacks(const Profile& profile);

}  // namespace allocswap
