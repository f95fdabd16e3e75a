// Reads the memory of a process that runs on. It brings in no page, and makes no shared page private.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

#include "support/file.h"

namespace allocswap {

// An entry of /proc/PID/pagemap.
struct PageState {
  uint64_t bits = 0;

  [[nodiscard]] bool is_present() const { return has(63); }
  [[nodiscard]] bool is_swapped() const { return has(62) && !has(58); }  // The second marks a guard.
  [[nodiscard]] bool is_private() const { return !has(61); }   // Neither a file's nor shared memory.
  [[nodiscard]] bool is_exclusive() const { return has(56); }  // No other process maps it.
  [[nodiscard]] bool has(int bit) const { return (bits >> bit & 1) != 0; }
};

class ProcessMemory {
 public:
  // Pages of one kind. It is valid until the next read.
  struct Stretch {
    enum Kind { kRead, kAbsent, kSwapped };
    uint64_t start = 0, end = 0;
    Kind kind = kAbsent;
    const uint64_t* words = nullptr;  // From `start` on, if it was read.
  };

  explicit ProcessMemory(pid_t pid);

  [[nodiscard]] bool is_open() const { return memory_ && page_map_; }
  // True once a read has found that the process has ended, or called exec.
  [[nodiscard]] bool is_gone() const { return is_gone_; }

  // `limit` says how far it is worth reading ahead. Pages of files and of shared memory count as absent,
  // unless they are asked for.
  const Stretch& around(uint64_t address, uint64_t limit, bool reads_shared = false) {
    return address - stretch_.start < stretch_.end - stretch_.start ? stretch_
                                                                    : load(address, limit, reads_shared);
  }
  // 0 unless it can be read. `address` is aligned.
  uint64_t word_at(uint64_t address, uint64_t limit = 0) {
    const Stretch& stretch = around(address, limit);
    return stretch.words != nullptr ? stretch.words[(address - stretch.start) / sizeof(uint64_t)] : 0;
  }
  // With zeros for what cannot be read. Both `address` and `size` are aligned.
  void copy(uint64_t address, void* to, size_t size);

  PageState state_at(uint64_t address, uint64_t limit);
  double resident_bytes(uint64_t start, uint64_t end);
  // Neither resident nor swapped out. It is 0 if the process hides that.
  double untouched_bytes(uint64_t start, uint64_t end);
  // What follows is read afresh.
  void forget();

 private:
  template <typename Condition>
  double bytes_where(uint64_t start, uint64_t end, Condition condition);
  const Stretch& load(uint64_t address, uint64_t limit, bool reads_shared);

  Descriptor memory_, page_map_;
  bool is_gone_ = false;
  Stretch stretch_;
  std::vector<uint64_t> words_;
  uint64_t first_page_ = 0;
  std::vector<PageState> states_;
};

}  // namespace allocswap
