#pragma once

#include <sys/types.h>

#include "support/file.h"

namespace allocswap {

// A new, private folder under TMPDIR. A process of its own removes it once every copy of the claim is
// closed, so that happens even if we are killed, and only after the processes that were given one.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] int claim() const { return claim_.get(); }

 private:
  std::string path_;
  Descriptor claim_;
  pid_t janitor_ = 0;
};

}  // namespace allocswap
