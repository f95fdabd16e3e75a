// Has a recording's Archive take in the processes that have ended, within a budget of the processor.
#pragma once

#include "profiler/recording/archive.h"

namespace allocswap {

class Archivist {
 public:
  explicit Archivist(const Recording& recording) : archive_(recording) {}

  void look();

 private:
  Archive archive_;
  double next_due_ = 0;
};

}  // namespace allocswap
