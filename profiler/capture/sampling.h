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

// How many calls apart the samples of one process should be.
struct Pace {
  // Every call is recorded up to this many. After that the gap grows in step with the calls made, so
  // a site with a share f of them has a relative error near 1 / sqrt(2 f kResolution).
  static constexpr double kResolution = 8000;
  // But it stays short enough for about this many samples to be live, however old the process is.
  static constexpr double kLiveSamples = 2000;
  static constexpr double kShortestGapForLive = 32;
  static constexpr double kLongestGap = 16384;
  // Once the tree has used its credit, both give way to keep to this share of the time. The error bars of
  // calls may double for that, but no more. A process that was attached is in service, so there the share
  // comes first.
  static constexpr double kMostThinning = 4;
  static constexpr double kShareOfTime = 0.01;
  static constexpr double kCreditNanoseconds = 10e6;

  double calls = 0, bytes = 0;  // Estimates, for the whole life of the process.
  // These fade, and so follow the last few dozen samples.
  double recent_samples = 0, recent_calls = 0, recent_cost = 0, recent_time = 0;
  uint64_t last_time = 0;

  void add(double weight, double size, uint64_t time, double cost) {
    constexpr double kFade = 0.97;
    constexpr double kLongestPause = 10e6;  // Idle time earns only so much.
    calls += weight;
    bytes += weight * size;
    recent_samples = kFade * recent_samples + 1;
    recent_calls = kFade * recent_calls + weight;
    recent_cost = kFade * recent_cost + cost;
    recent_time = kFade * recent_time +
                  std::clamp(static_cast<double>(static_cast<int64_t>(time - last_time)), 1.0, kLongestPause);
    last_time = time;
  }

  [[nodiscard]] double mean_size() const { return calls > 0 ? std::max(bytes / calls, 8.0) : 64; }

  [[nodiscard]] double gap(double tree_calls, double live_bytes, double nanoseconds_spent,
                           bool is_attached = false) const {
    // Among thousands of short processes, each is a small part of the whole and needs few samples.
    const double by_age = std::max(calls, tree_calls / 4) / kResolution;
    if (by_age <= 1) return 1;
    const double by_heap = std::max(live_bytes / (2 * mean_size() * kLiveSamples), kShortestGapForLive);
    const bool must_save = (is_attached || nanoseconds_spent > kCreditNanoseconds) && recent_samples > 0;
    const double by_cost =
        must_save ? recent_cost / recent_samples / kShareOfTime * recent_calls / recent_time : 0;
    const double longest = is_attached ? kLongestGap : std::min(kMostThinning * by_age, kLongestGap);
    return std::min(std::max(std::min(by_age, by_heap), by_cost), longest);
  }
};

struct Sampler {
  static constexpr double kLongestGapInBytes = 8 << 20;

  int64_t countdown = 0;
  int64_t surcharge = 1;
  double mean_gap = 0;  // 0 while every call is recorded.
  uint64_t random = 0;
  bool is_certain = false;

  // True if this call is sampled. Then read its weight, and draw again.
  [[gnu::always_inline]] bool hits(size_t size) {
    return (countdown -= static_cast<int64_t>(size) + surcharge) < 0;
  }

  // The gaps have no memory, so cutting this one short biases nothing.
  void hit_for_certain() {
    is_certain = true;
    countdown = 0;
  }

  [[nodiscard]] double weight(size_t size) const {
    if (mean_gap == 0 || is_certain) return 1;
    return 1 / hit_probability((static_cast<double>(size) + static_cast<double>(surcharge)) / mean_gap);
  }

  void record_every_call() {
    mean_gap = 0;
    countdown = 0;
  }

  // A surcharge of the mean size spends half of the samples on calls and half on bytes.
  void draw(double gap_in_calls, double mean_size) {
    if (gap_in_calls <= 1) return record_every_call();
    const double gap = std::min(gap_in_calls * 2 * mean_size, kLongestGapInBytes);
    draw_by_bytes(gap, static_cast<int64_t>(gap / gap_in_calls / 2));
  }

  void draw_by_bytes(double gap, int64_t cost_of_call) {
    is_certain = false;
    mean_gap = gap;
    surcharge = cost_of_call;
    random += 0x9e3779b97f4a7c15;
    const double uniform = static_cast<double>((scramble(random) >> 11) + 1) * 0x1p-53;
    countdown = static_cast<int64_t>(-natural_log(uniform) * mean_gap);
  }
};

}  // namespace allocswap::capture
