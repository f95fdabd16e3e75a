// Tells whether runs of a command write the same files.
#pragma once

#include "launcher/run/run_result.h"

namespace allocswap {

class OutputFiles {
 public:
  OutputFiles() = default;
  explicit OutputFiles(const Strings& paths);

  // What an earlier run left must not pass for the next one's work.
  void before_run();
  // A file that is missing, or was not touched, has a digest of 0.
  [[nodiscard]] Digests after_run() const;

 private:
  std::map<std::string, std::optional<std::pair<time_t, long>>> changed_at_;
};

}  // namespace allocswap
