// Which moment of a sampled heap is its peak, and how large that is.
//
// The largest of many estimates is the one that erred most. So estimates decide only where they are
// clearly apart. Otherwise the moment wins at which the allocator had given more, which is known exactly.
#pragma once

#include <algorithm>
#include <cstdint>

#include "profiler/recording/heap_estimate.h"

namespace allocswap::capture {

// Empty when all zero.
class PeakChoice {
 public:
  // True if this moment is now the peak. One that only matches the peak makes its size more certain.
  bool add(recording::HeapEstimate live, double given) {
    constexpr double kDeviations = 6;  // A run has millions of moments, and each variance is itself a guess.
    constexpr double kMatchingShare = 0.99;
    const double doubt = kDeviations * __builtin_sqrt(std::max(live.variance, 0.0));
    proven_ = std::max(proven_, live.bytes - doubt);
    if (live.bytes - doubt > bytes_ || (given > given_ && live.bytes >= proven_)) {
      bytes_ = live.bytes;
      given_ = given;
      estimates_ = 1;
      return true;
    }
    if (given > kMatchingShare * given_ && given <= given_ && live.bytes + doubt > bytes_)
      bytes_ += (live.bytes * given_ / given - bytes_) / ++estimates_;
    return false;
  }

  [[nodiscard]] double bytes() const { return bytes_; }

 private:
  double bytes_ = 0, given_ = 0, estimates_ = 0;
  double proven_ = 0;  // No moment below this can win, or small steps down could add up.
};

}  // namespace allocswap::capture
