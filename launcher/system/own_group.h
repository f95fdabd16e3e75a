// A program such as timeout moves to a process group of its own. If it leads a job already, that changes
// nothing, and it still gets the job's signals and its terminal. Under us it does leave, so we make up for
// that.
#pragma once

#include <sys/types.h>

#include "support/file.h"

namespace allocswap {

class OwnGroup {
 public:
  explicit OwnGroup(pid_t program);
  OwnGroup(const OwnGroup&) = delete;
  OwnGroup& operator=(const OwnGroup&) = delete;
  ~OwnGroup();

  // For a signal that our group has had.
  void share_signal(int number) const;
  // Call it often. SIGTTOU must be blocked.
  void share_terminal();

 private:
  [[nodiscard]] bool has_left() const;

  pid_t program_;
  Descriptor terminal_;
};

}  // namespace allocswap
