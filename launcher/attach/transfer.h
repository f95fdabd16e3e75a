// A stop cuts a large blocking transfer short, as a signal would. A program with no handlers does not expect
// that.
#pragma once

#include <sys/uio.h>

#include <deque>
#include <optional>

#include "launcher/attach/processor.h"
#include "launcher/attach/running_process.h"

namespace allocswap {

// What is left of such a transfer.
class CutTransfer {
 public:
  static constexpr size_t kScratchBytes = 80;

  // For a call that has just given `result`. Empty if it was whole, or may be short of its own accord.
  static std::optional<CutTransfer> find(const RunningProcess& process, const KernelCall& call, long result);

  [[nodiscard]] bool is_done() const { return pieces_.empty(); }
  // The same system call, for the next piece. It may write at `scratch`, in the process.
  [[nodiscard]] KernelCall next_call(const RunningProcess& process, uint64_t scratch) const;
  void advance(size_t bytes);

  struct Kind;

 private:
  CutTransfer(const Kind& kind, const KernelCall& call) : kind_(&kind), call_(call) {}

  const Kind* kind_;
  KernelCall call_;
  std::deque<iovec> pieces_;
};

}  // namespace allocswap
