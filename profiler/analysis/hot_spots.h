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

class HotSpots {
 public:
  // The calls in one function are told apart, except in a comparison of two builds, where lines move.
  HotSpots(const Profile& profile, bool is_diff);
  // Largest first.
  [[nodiscard]] std::vector<HotSpot> ranked(const SiteMetric& metric, size_t most = SIZE_MAX) const;

 private:
  struct Entry {
    HotSpot spot;
    // For each metric, the largest stack's amount and callers.
    std::array<double, kSiteMetrics.size()> largest;
    std::array<std::array<uint32_t, 3>, kSiteMetrics.size()> callers;
  };

  std::vector<Entry> entries_;
  Strings names_{""};
};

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
