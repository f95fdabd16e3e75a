#include "profiler/analysis/rise.h"

#include <functional>
#include <random>

#include "support/quantity.h"
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

// A minute of a shape that runs from 0 to 1 both ways, where 1 is 100 MiB.
Curve curve_in_shape(const std::function<double(double)>& shape, double sample_bytes = 0) {
  Curve curve{{}, {}, sample_bytes};
  for (int step = 1; step <= 48; ++step) {
    curve.seconds.push_back(60.0 * step / 48);
    curve.bytes.push_back(100.0 * kMiB * shape(step / 48.0));
  }
  return curve;
}

std::string trend_of(const Curve& curve) {
  const std::optional<Rise> rise = find_rise(curve, 64.0 * kKiB);
  return !rise ? "none" : rise->is_slowing ? "slowing" : "steady";
}

}  // namespace

TEST_CASE("rise: a leak has its rate, whenever it starts") {
  for (const double start : {0.0, 0.4, 0.7}) {
    const Curve curve = curve_in_shape([&](double time) { return 1 + std::max(time - start, 0.0); });
    CHECK(trend_of(curve) == "steady");
    CHECK(find_rise(curve, 1).value_or(Rise{}).rate().value ==
          doctest::Approx(100.0 * kMiB / 60).epsilon(0.1));
  }
  CHECK(trend_of(curve_in_shape([](double time) { return std::min(time, 0.3) + time / 50; })) == "steady");
  CHECK(trend_of(curve_in_shape([](double time) { return time + std::fmod(time * 12, 1) / 10; })) ==
        "steady");
}

TEST_CASE("rise: what levels off, swings or leaps once is no leak") {
  for (const double full : {0.2, 0.6, 0.85})
    CHECK(trend_of(curve_in_shape([&](double time) { return std::min(time, full); })) == "none");
  CHECK(trend_of(curve_in_shape([](double time) { return 1 - std::exp(-2 * time); })) == "slowing");
  CHECK(trend_of(curve_in_shape([](double time) { return 1 - std::exp(-8 * time); })) == "none");
  CHECK(trend_of(curve_in_shape([](double time) { return std::fmod(time * 2.95, 1); })) == "none");
  CHECK(trend_of(curve_in_shape([](double time) { return time > 0.9 ? 1 : 0.1; })) == "none");
  CHECK(trend_of(curve_in_shape([](double time) { return time / 10'000; })) == "none");
}

TEST_CASE("rise: samples that come and go do not look like growth") {
  std::mt19937 random(7);
  int rises = 0;
  for (int run = 0; run < 1000; ++run) {
    int samples = 20;
    const auto renew_some = [&](double) {
      samples = std::binomial_distribution(samples, 0.9)(random) + std::poisson_distribution(2.0)(random);
      return samples / 100.0;
    };
    rises += trend_of(curve_in_shape(renew_some, kMiB)) != "none" ? 1 : 0;
  }
  CHECK(rises <= 10);
}

}  // namespace allocswap::testing
