#pragma once

#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <string>
#include <utility>

#include <absl/strings/str_cat.h>

namespace allocswap {

// As env(1), so that a script can tell our failures from the program's.
inline constexpr int kExitOwnFailure = 125;
inline constexpr int kExitCannotRun = 126;
inline constexpr int kExitNotFound = 127;

// A failure for the user to read: one line with the cause and the cure. main prints it.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, int exit_code = kExitOwnFailure)
      : std::runtime_error(message), exit_code_(exit_code) {}
  [[nodiscard]] int exit_code() const { return exit_code_; }

 private:
  int exit_code_;
};

namespace detail {
inline absl::string_view piece(std::string_view text) { return {text.data(), text.size()}; }
inline absl::string_view piece(const std::string& text) { return text; }
inline const char* piece(const char* text) { return text; }
template <typename Number>
requires std::is_arithmetic_v<Number> Number piece(Number value) { return value; }
}  // namespace detail

// Joins text and numbers. Debian's Abseil has a string_view of its own, which this hides.
template <typename... Parts>
std::string cat(const Parts&... parts) {
  return absl::StrCat(detail::piece(parts)...);
}

template <typename... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw Error(cat(parts...));
}

template <typename... Parts>
[[noreturn]] void fail_with_errno(const Parts&... parts) {
  const char* reason = std::strerror(errno);
  fail(parts..., ": ", reason);
}

}  // namespace allocswap
