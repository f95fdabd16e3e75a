#pragma once

#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <string>
#include <utility>

#include "support/text.h"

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
