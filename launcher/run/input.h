#pragma once

#include <string>

#include "support/file.h"
#include "support/quantity.h"

namespace allocswap {

// What every run gets on stdin.
class ReplayedInput {
 public:
  static constexpr int64_t kLargestPipe = kGiB;

  // `path` is a file, "-" for our stdin whatever it is, or empty for our stdin if it is a regular file.
  // With `may_come_later`, a missing file is an error only once a run needs it.
  ReplayedInput(const std::string& path, bool may_come_later);

  // A descriptor with a position of its own. Closed if there is no input.
  [[nodiscard]] Descriptor open() const;
  // The file's path, "-" if it has none, and empty if there is no input.
  [[nodiscard]] std::string name() const;
  [[nodiscard]] bool left_a_pipe_unread() const { return left_unread_; }

 private:
  void copy_from(int source, const std::string& path);

  std::string named_file_;  // Opened anew for each run, since a hook may replace it.
  Descriptor file_;
  off_t start_ = 0;
  bool left_unread_ = false;
};

}  // namespace allocswap
