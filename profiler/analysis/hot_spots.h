// Sites, gathered by the code that a user can act on.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "profiler/format/profile.h"

namespace allocswap {

struct Callers {
  struct Share {
    std::string function;
    double share;
  };

  // Nearest first, for as long as one carries most of the figure that they were asked for.
  Strings names = {};
  // Where the stacks first part, which is after `common` of those. Largest first.
  std::vector<Share> fork = {};
  size_t common = 0;
};

struct HotSpot {
  struct OwnFrame {
    std::string function, place;
    Callers callers = {};
  };

  std::string function;
  std::string place;  // "file.c:12", or the library's name.
  Callers callers = {};
  std::optional<OwnFrame> own = {};  // The nearest frame that is the user's, where that is another.
  std::string module;
  bool named = false;
  SiteFigures figures = {};
  SiteFigures before = {};             // In the older run, in a comparison of two.
  std::vector<uint32_t> members = {};  // Its sites.

  [[nodiscard]] const std::string& title() const { return own ? own->function : function; }
  [[nodiscard]] const Callers& callers_of_title() const { return own ? own->callers : callers; }
  [[nodiscard]] Estimate change(const SiteMetric& metric) const {
    return figures.*metric.figure - before.*metric.figure;
  }
  [[nodiscard]] const SiteFigures& latest() const { return figures.samples > 0 ? figures : before; }
};

class Steps;

// `profile` must outlive it.
class HotSpots {
 public:
  // The calls in one function are told apart, except where builds are compared or merged, since lines move.
  HotSpots(const Profile& profile, bool by_name);
  // Of the same profile, and gathered in the same way.
  [[nodiscard]] HotSpots of_mappings(const Profile& profile) const;
  [[nodiscard]] Steps& steps() const { return *steps_; }
  // These have no callers.
  [[nodiscard]] const std::vector<HotSpot>& all() const { return spots_; }
  // By their change, which with no older run is the whole amount. Largest first.
  [[nodiscard]] std::vector<HotSpot> ranked(const SiteMetric& metric, size_t most = SIZE_MAX) const;
  // `amount_of` gives each of its sites' part in the figure to explain.
  [[nodiscard]] HotSpot with_callers(HotSpot spot,
                                     const std::function<double(const Profile::Site&)>& amount_of) const;

 private:
  HotSpots(const Profile& profile, const std::vector<Profile::Site>& sites, bool by_name,
           std::shared_ptr<Steps> steps);

  const std::vector<Profile::Site>* sites_;
  std::shared_ptr<Steps> steps_;
  bool by_name_;
  std::vector<HotSpot> spots_;
};

}  // namespace allocswap
