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

  [[nodiscard]] bool is_done() const { return pieces_.empty() && messages_left_ == 0; }
  // What the program's call is to return, so far.
  [[nodiscard]] long result() const { return result_; }
  // The call for the next piece. It may write at `scratch`, in the process.
  [[nodiscard]] KernelCall next_call(uint64_t scratch) const;
  // After that call has given `result`, which is above 0.
  void advance(long result);

  struct Kind;

 private:
  CutTransfer(const RunningProcess& process, const Kind& kind, const KernelCall& call)
      : process_(&process), kind_(&kind), call_(call) {}
  [[nodiscard]] uint64_t place_of_message(long index) const;
  void drop_bytes(size_t bytes);

  const RunningProcess* process_;
  const Kind* kind_;
  KernelCall call_;
  std::deque<iovec> pieces_;
  long result_ = 0, messages_left_ = 0;
};

}  // namespace allocswap
