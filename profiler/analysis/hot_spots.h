// Sites, gathered by the code that a user can act on.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "profiler/format/profile.h"

namespace allocswap {

struct HotSpot {
  std::string function;
  std::string place;  // "file.c:12", or the library's name.
  Strings callers;    // Of its largest stack, nearest first.
  std::string module;
  bool named = false;
  SiteFigures figures;
  SiteFigures before = {};       // In the older run, in a comparison of two.
  Strings growing_callers = {};  // Of the stack that grew most.

  [[nodiscard]] Estimate change(const SiteMetric& metric) const {
    return figures.*metric.figure - before.*metric.figure;
  }
  [[nodiscard]] const SiteFigures& latest() const { return figures.samples > 0 ? figures : before; }
};

class HotSpots {
 public:
  // The calls in one function are told apart, except where builds are compared or merged, since lines move.
  HotSpots(const Profile& profile, const std::vector<Profile::Site>& sites, bool by_name);
  // By their change, which with no older run is the whole amount. Largest first.
  [[nodiscard]] std::vector<HotSpot> ranked(const SiteMetric& metric, size_t most = SIZE_MAX) const;

 private:
  struct Leader {
    double amount = -1;
    std::array<uint32_t, 3> callers{};
  };
  struct Entry {
    HotSpot spot;
    // The stacks that are largest in each metric, and that grew most.
    std::array<Leader, kSiteMetrics.size()> largest{};
    Leader growing{};
  };

  [[nodiscard]] Strings callers_of(const Leader& leader) const;

  std::vector<Entry> entries_;
  Strings names_{""};
};

struct NamedStack {
  std::vector<uint32_t> functions;  // Into NamedStacks::names, outermost first.
  SiteFigures figures, before;
};
struct NamedStacks {
  Strings names;
  std::vector<std::set<std::string>> files;  // For each name.
  std::vector<NamedStack> stacks;
};
// Whole stacks by short function names, summed over processes.
NamedStacks name_stacks(const Profile& profile);

}  // namespace allocswap
