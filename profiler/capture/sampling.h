// Which calls to sample, and what each sample stands for.
//
// Each call costs its size plus a surcharge. Sample points lie along the sum of those costs, with
// exponential gaps. The gaps have no memory, so a call of cost c is hit with probability
// p = 1 - exp(-c / mean) whatever came before it, and counts 1 / p times.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace allocswap::capture {

// Injected code does not link libm. For x > 0, to about 1e-8.
constexpr double natural_log(double x) {
  const auto bits = std::bit_cast<uint64_t>(x);
  const auto exponent = static_cast<double>(static_cast<int64_t>(bits >> 52) - 1023);
  const auto mantissa = std::bit_cast<double>((bits & ((uint64_t{1} << 52) - 1)) | (uint64_t{1023} << 52));
  const double z = (mantissa - 1) / (mantissa + 1);
  double series = 0;
  for (int odd = 15; odd >= 1; odd -= 2) series = series * z * z + 1.0 / odd;
  return exponent * 0.6931471805599453 + 2 * z * series;
}

// 1 - exp(-x): a short series for x / 256, then doubled eight times by 1 - (1 - p)^2.
constexpr double hit_probability(double x) {
  if (x > 20) return 1;
  const double y = x / 256;
  double probability = y * (1 - y / 2 * (1 - y / 3 * (1 - y / 4)));
  for (int doubling = 0; doubling < 8; ++doubling) probability *= 2 - probability;
  return probability;
}

// splitmix64's finaliser.
constexpr uint64_t scramble(uint64_t value) {
  value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
  value = (value ^ value >> 27) * 0x94d049bb133111eb;
  return value ^ value >> 31;
}

struct Sampler {
  // Every call is recorded up to this many. After that the gap grows in step with the calls made, so
  // a site with a share f of them has a relative error near 1 / sqrt(2 f kResolution).
  static constexpr double kResolution = 8000;
  static constexpr double kLongestGapInCalls = 16384;
  static constexpr double kLongestGapInBytes = 8 << 20;

  int64_t countdown = 0;
  int64_t surcharge = 1;
  double mean_gap = 0;  // 0 while every call is recorded.
  uint64_t random = 0;

  // True if this call is sampled. Then read its weight, and draw again.
  [[gnu::always_inline]] bool hits(size_t size) {
    return (countdown -= static_cast<int64_t>(size) + surcharge) < 0;
  }
  [[nodiscard]] bool would_hit(size_t size) const {
    return countdown - surcharge < static_cast<int64_t>(size);
  }

  [[nodiscard]] double weight(size_t size) const {
    if (mean_gap == 0) return 1;
    return 1 / hit_probability((static_cast<double>(size) + static_cast<double>(surcharge)) / mean_gap);
  }

  void record_every_call() {
    mean_gap = 0;
    countdown = 0;
  }

  // A surcharge of the mean size spends half of the samples on calls and half on bytes.
  void draw(double calls_so_far, double mean_size) {
    const double gap_in_calls = std::min(calls_so_far / kResolution, kLongestGapInCalls);
    if (gap_in_calls <= 1) return record_every_call();
    mean_gap = std::min(gap_in_calls * 2 * std::max(mean_size, 8.0), kLongestGapInBytes);
    surcharge = static_cast<int64_t>(mean_gap / gap_in_calls / 2);
    random += 0x9e3779b97f4a7c15;
    const double uniform = static_cast<double>((scramble(random) >> 11) + 1) * 0x1p-53;
    countdown = static_cast<int64_t>(-natural_log(uniform) * mean_gap);
  }
};

}  // namespace allocswap::capture
