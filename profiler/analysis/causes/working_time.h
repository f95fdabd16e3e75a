// Steady growth is judged over the whole run, and also up to where its work ended, if that was earlier.
#pragma once

#include "profiler/analysis/causes/evidence.h"

namespace allocswap {

struct WorkingTime {
  const Evidence& evidence;
  size_t last;  // Its last moment.

  // What a batch job has finished building is not growing.
  [[nodiscard]] std::optional<Rise> rise_of(const Curve& curve, double least) const;
  [[nodiscard]] Cause::Doubt doubt_about(const Rise& rise) const;
  [[nodiscard]] bool is_service(const Rise& rise) const;
};

// What `find` gives for each such time.
std::vector<Lead> find_while_working(const Evidence& evidence,
                                     std::vector<Cause> (*find)(const WorkingTime&));

// Of one kind, only the fastest few are worth a sentence.
void add_fastest(std::vector<Cause>& causes, std::vector<Cause> found, size_t most);

}  // namespace allocswap
