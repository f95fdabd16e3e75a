#include "profiler/analysis/rise.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "support/quantity.h"

namespace allocswap {
namespace {

// The last stretch of a curve, in thirds.
class Stretch {
 public:
  // The floor is what never came down again, so it leaves out what a program holds for a while.
  Stretch(const Curve& curve, const Curve& floor, double share)
      : curve_(curve), floor_(floor), until_(curve.seconds.back()), since_(until_ * (1 - share)) {
    for (size_t third = 0; third < thirds_.size(); ++third) {
      const auto bound = [&](size_t index) {
        return floor.at(std::lerp(since_, until_, static_cast<double>(index) / 3));
      };
      thirds_[third] = bound(third + 1) - bound(third);
    }
    first_ = std::upper_bound(curve.seconds.begin(), curve.seconds.end(), since_) - curve.seconds.begin();
  }

  [[nodiscard]] double bytes() const { return std::reduce(thirds_.begin(), thirds_.end()); }
  // The last third's rise over the first's, with the benefit of so many deviations of the samples' noise.
  [[nodiscard]] double pace(double deviations) const {
    return (thirds_[2] + deviations * std::sqrt((thirds_[0] + thirds_[2]) * curve_.sample_bytes)) /
           thirds_[0];
  }

  [[nodiscard]] bool rises_throughout(double least) const {
    constexpr int kFewestSteps = 4;
    int steps = 0;
    double deepest_fall = 0;
    for (size_t index = std::max<size_t>(first_, 1); index < curve_.bytes.size(); ++index) {
      steps += floor_.bytes[index] > floor_.bytes[index - 1] ? 1 : 0;
      deepest_fall = std::max(deepest_fall, curve_.bytes[index] - floor_.bytes[index]);
    }
    // Where blocks come and go, so do their samples, and the estimate wanders.
    const double noise = deepest_fall > 0 ? 3 * std::sqrt(2 * curve_.bytes.back() * curve_.sample_bytes) : 0;
    return steps >= kFewestSteps &&
           bytes() >= std::max({least, kFewestSteps * curve_.sample_bytes, deepest_fall, noise}) &&
           *std::min_element(thirds_.begin(), thirds_.end()) > bytes() / 25;
  }

  // Otherwise this is one tooth of a saw. What the program needed to start does not count.
  [[nodiscard]] bool reaches_new_height() const {
    for (size_t index = 0; index < first_; ++index) {
      if (curve_.seconds[index] > until_ / 8 && curve_.bytes[index] > curve_.bytes.back() - bytes() / 2)
        return false;
    }
    return true;
  }

  // The last tenth is nearly flat, though the rise never paused for half so long before.
  [[nodiscard]] bool has_levelled_off() const {
    const double tail = std::min(0.9 * until_, curve_.seconds.end()[-3]);
    const double expected = bytes() * (until_ - tail) / (until_ - since_);
    double longest_pause = 0, pause = 0;
    for (size_t index = first_ + 1; index < curve_.seconds.size() && curve_.seconds[index] <= tail; ++index) {
      if (floor_.bytes[index] > floor_.bytes[index - 1]) {
        longest_pause = std::max(longest_pause, std::exchange(pause, 0));
      } else {
        pause += curve_.seconds[index] - curve_.seconds[index - 1];
      }
    }
    return longest_pause < (until_ - tail) / 2 && expected >= 6 * curve_.sample_bytes &&
           floor_.bytes.back() - floor_.at(tail) < expected / 5;
  }

  [[nodiscard]] Rise rise(bool is_slowing) const {
    double since = since_;
    for (size_t index = first_; floor_.bytes[index] <= floor_.at(since_); ++index)
      since = floor_.seconds[index];
    return {since, until_, {bytes(), bytes() * curve_.sample_bytes}, is_slowing};
  }

 private:
  const Curve &curve_, &floor_;
  double until_, since_;
  size_t first_;  // The first point in it.
  std::array<double, 3> thirds_{};
};

}  // namespace

// A curve that flattens looks straight from close by. So once a long stretch has slowed, a short one counts
// only if the long one slowed too sharply for that, as it does when a leak follows a program's start.
std::optional<Rise> find_rise(const Curve& curve, double least) {
  constexpr double kSteadyPace = 0.7, kSteadyAfterSlowing = 0.85, kSharpSlowing = 0.4, kNearlyLevel = 0.2;
  Curve floor = curve;
  std::partial_sum(floor.bytes.rbegin(), floor.bytes.rend(), floor.bytes.rbegin(),
                   [](double later, double bytes) { return std::min(later, bytes); });
  std::optional<Stretch> slowed;
  for (const double share : {0.75, 0.5, 0.25, 0.125}) {
    const Stretch stretch(curve, floor, share);
    if (!stretch.rises_throughout(least) || !stretch.reaches_new_height()) continue;
    const bool is_steady =
        !stretch.has_levelled_off() &&
        (slowed ? slowed->pace(0) < kSharpSlowing && share > 0.2 && stretch.pace(0) >= kSteadyAfterSlowing
                : stretch.pace(2) >= kSteadyPace);
    if (is_steady) return stretch.rise(false);
    if (!slowed) slowed.emplace(stretch);
  }
  if (slowed && slowed->pace(0) >= kNearlyLevel && !slowed->has_levelled_off()) return slowed->rise(true);
  return std::nullopt;
}

std::optional<Rise> find_leaps(const Curve& curve) {
  constexpr double kLeastLeap = 4.0 * kMiB;
  const double end = curve.seconds.back(), last = curve.bytes.back();
  std::vector<double> pauses;
  size_t leap = 0;
  for (size_t index = 1; index < curve.bytes.size(); ++index) {
    if (curve.bytes[index] < curve.bytes[leap] + std::max(curve.bytes[leap] / 20, kLeastLeap)) continue;
    pauses.push_back(curve.seconds[index] - curve.seconds[std::exchange(leap, index)]);
  }
  const bool is_due = std::count_if(pauses.begin(), pauses.end(), [&](double pause) {
                        return pause >= 0.8 * (end - curve.seconds[leap]);
                      }) >= 2;
  const double recent = std::min(0.75 * end, is_due ? curve.seconds[leap - 1] : end);
  double earlier = curve.at(recent);
  for (size_t index = 0; curve.seconds[index] < recent; ++index)
    earlier = std::max(earlier, curve.bytes[index]);
  if (last < earlier + std::max(earlier / 10, kLeastLeap) || (!is_due && last < 1.01 * curve.at(0.9 * end)))
    return std::nullopt;
  const double since = std::min(end / 2, recent);
  return Rise{since, end, {last - curve.at(since)}};
}

}  // namespace allocswap
