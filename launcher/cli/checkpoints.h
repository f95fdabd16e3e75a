// Saves the profile so far, now and then, since whatever kills the program may kill us too. A thread does the
// work, so that signals are passed on meanwhile.
#pragma once

#include <future>

#include "launcher/cli/profile_home.h"
#include "profiler/analysis/symbolizer.h"
#include "profiler/recording/recording.h"
#include "support/clock.h"

namespace allocswap {

class Checkpoints {
 public:
  Checkpoints(Symbolizer& symbolizer, ProfileHome& home) : symbolizer_(symbolizer), home_(home) {}

  // Begins one if it is due. `processes` is a fresh snapshot, whose files the symbolizer then holds.
  void look(const Recording& recording, const Snapshot& processes);
  // Until this is true, only the symbolizer's perf maps may be used, and only to read them.
  bool has_left_symbolizer();
  void await_last();

 private:
  // Returns the processor time that it took.
  double save(Snapshot snapshot, bool is_first);

  Symbolizer& symbolizer_;
  ProfileHome& home_;
  double started_ = now(), last_begun_ = started_;
  std::array<double, 2> last_costs_{};
  std::future<double> work_;
  std::future<void> reading_;
};

}  // namespace allocswap
