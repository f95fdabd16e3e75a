// A recording as it stands, in the terms of a dashboard.
#pragma once

#include "profiler/analysis/diagnosis.h"
#include "profiler/recording/recording.h"

namespace allocswap {

struct LiveFigures {
  std::string spec;
  Counts counts;  // With those of processes that have ended, so they never fall.
  size_t processes = 0;
  std::optional<double> live_bytes;  // Only a profile knows.
  MemoryParts memory;
};

LiveFigures read_live_figures(const Recording& recording);
// Only running processes have blocks in use.
Snapshot read_live_sites(const Recording& recording);
// Leaves what has changed since `earlier`, in the figures that Go's heap profiles have.
void subtract(Snapshot& later, const Snapshot& earlier);

}  // namespace allocswap
