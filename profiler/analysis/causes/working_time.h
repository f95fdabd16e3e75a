// Steady growth is judged over the whole run, and also up to where its work ended, if that was earlier.
#pragma once

#include "profiler/analysis/causes/evidence.h"

namespace allocswap {

struct WorkingTime {
  const Evidence& evidence;
  size_t last;  // Its last moment.

  [[nodiscard]] std::optional<Rise> rise_of(const Curve& curve, double least) const;
};

// What `find` gives for each such time.
std::vector<Lead> find_while_working(const Evidence& evidence,
                                     std::vector<Cause> (*find)(const WorkingTime&));

}  // namespace allocswap
