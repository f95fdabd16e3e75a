// Reading and writing sizes, durations, counts and shares.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace allocswap {

inline constexpr int64_t kKiB = 1024;
inline constexpr int64_t kMiB = 1024 * kKiB;
inline constexpr int64_t kGiB = 1024 * kMiB;

// Each parser fails with a message that starts with `what`, the name of the option.
// Sizes are binary in every spelling: 16M, 16MB and 16MiB are equal.
int64_t parse_bytes(std::string_view text, std::string_view what);
// Seconds, from "90", "1.5s", "200ms", "5 min" or "1h30m". A bare number is in `bare_unit` seconds.
double parse_duration(std::string_view text, std::string_view what, double bare_unit = 1);
// A share from "5%" or "5": 0.05.
double parse_percent(std::string_view text, std::string_view what);
int64_t parse_integer(std::string_view text, std::string_view what, int64_t least, int64_t most);
std::optional<double> to_number(std::string_view text);
std::optional<bool> to_boolean(std::string_view text);

std::string format_bytes(double bytes);
std::string format_duration(double seconds);
// Three digits and a suffix: "12.3M".
std::string format_count(double count);
// Every digit: "12,345,678".
std::string format_exact_count(uint64_t count);
std::string format_percent(double share);
// "1.23x".
std::string format_ratio(double ratio, int decimals = 2);
std::string format_fixed(double value, int decimals);
// "1 run", "2 runs".
std::string plural(uint64_t count, std::string_view noun);

}  // namespace allocswap
