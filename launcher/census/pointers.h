// Which segments each segment points to, at a few bytes for each pointer.
#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

#include "launcher/census/segments.h"

namespace allocswap::census {

// A pointer is the step from the one before, in groups of seven bits. A zero ends each segment's list.
class Pointers {
 public:
  explicit Pointers(size_t most_bytes) {
    bytes_.reserve(std::clamp<size_t>(most_bytes, kLongestStep, UINT32_MAX));
  }

  // Of the segment that is being written. They come in order, and each is ended.
  void add(uint32_t target) {
    if (target == last_) return;
    if (bytes_.capacity() - bytes_.size() < kLongestStep) throw NoRoom{};
    uint64_t step = target > last_ ? 2 * uint64_t{target - last_} : 2 * uint64_t{last_ - target} - 1;
    for (; step >= 0x80; step >>= 7) bytes_.push_back(step | 0x80);
    bytes_.push_back(step);
    last_ = target;
  }
  void end_segment() {
    if (bytes_.size() == bytes_.capacity()) throw NoRoom{};
    bytes_.push_back(0);
    last_ = ++segments_;
    if (segments_ % kGroup == 0) groups_.push_back(bytes_.size());
  }

  // Asks the processor for what `visit` will read.
  void prefetch(uint32_t segment) const {
    const uint8_t* group = bytes_.data() + groups_[segment / kGroup];
    __builtin_prefetch(group);
    __builtin_prefetch(group + 64);
    asm volatile("");  // Or GCC drops the call, as one that does nothing.
  }
  template <typename Visit>
  void visit(uint32_t segment, Visit visit) const {
    const uint8_t* byte = &bytes_[groups_[segment / kGroup]];
    for (uint32_t skipped = 0; skipped < segment % kGroup; ++skipped)
      byte += std::strlen(reinterpret_cast<const char*>(byte)) + 1;
    for (uint32_t target = segment; *byte != 0;) {
      uint64_t step = 0;
      for (int shift = 0, has_more = 1; has_more != 0; shift += 7, ++byte) {
        step |= uint64_t{*byte & 0x7fU} << shift;
        has_more = *byte >> 7;
      }
      target = step % 2 == 0 ? target + step / 2 : target - (step + 1) / 2;
      visit(target);
    }
  }

 private:
  static constexpr uint32_t kGroup = 8;
  static constexpr size_t kLongestStep = 5;

  std::vector<uint8_t> bytes_;
  std::vector<uint32_t> groups_{0};  // Where the lists of each kGroup segments start.
  uint32_t segments_ = 0, last_ = 0;
};

}  // namespace allocswap::census
