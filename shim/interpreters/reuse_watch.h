// Python keeps a dead dict, list, tuple or float for the next line that needs one, with no call that we could
// see. A line that keeps such objects can thus get them all from a line that keeps none. So the counts of
// references of the latest samples are watched, and one that is seen dead is its line's no more.
#pragma once

#include <algorithm>
#include <utility>

#include "profiler/capture/host.h"

namespace allocswap::shim {

// Call it with the GIL.
class ReuseWatch {
 public:
  // The addresses of the types that are reused.
  std::array<uint64_t, 2> numbers{};
  std::array<uint64_t, 3> containers{};

  // The block is yet to be written.
  void add(void* block, size_t size) {
    const auto address = reinterpret_cast<uintptr_t>(block);
    forget({address, address + size});
    if (newest_.count != &kUnwritten && newest_.count != &kIdle) {
      auto* idle = std::find_if(older_.begin(), older_.end(),
                                [](const Entry& entry) { return entry.count == &kIdle; });
      *(idle != older_.end() ? idle : &older_[replaced_++ % older_.size()]) = newest_;
    }
    newest_ = {&kUnwritten, block};
    newest_size_ = size;
  }

  // Ask at each allocation.
  [[gnu::always_inline]] bool has_news() const { return !is_count(*newest_.count); }

  // Both give `ended` each block whose count is gone, and the word that has taken its place.
  using Ended = void(void* block, uint64_t word);
  void look_at_newest(Ended* ended) {
    if (newest_.count == &kUnwritten)
      newest_.count = count_in(static_cast<const uint64_t*>(newest_.block), newest_size_);
    look_at(newest_, ended);
  }
  void look_at_older(Ended* ended) {
    for (Entry& entry : older_) look_at(entry, ended);
  }

  void forget(capture::AddressRange range) {
    const auto drop = [&](Entry& entry) {
      if (reinterpret_cast<uintptr_t>(entry.block) - range.start < range.end - range.start) entry = {};
    };
    drop(newest_);
    std::for_each(older_.begin(), older_.end(), drop);
  }

 private:
  static constexpr uint64_t kUnwritten = 0, kIdle = 1;
  struct Entry {
    const uint64_t* count = &kIdle;
    void* block = nullptr;
  };

  static bool is_count(uint64_t word) { return word - 1 < INT32_MAX; }

  static void look_at(Entry& entry, Ended* ended) {
    if (!is_count(*entry.count)) ended(entry.block, *std::exchange(entry.count, &kIdle));
  }

  // It may be dead already. A container starts with the collector's two links, and a dead float has lost its
  // type. A dict's smallest table of keys is reused apart from it, and has its size in place of a type.
  [[nodiscard]] const uint64_t* count_in(const uint64_t* words, size_t size) const {
    const auto is_among = [](uint64_t type, const auto& types) {
      return std::find(types.begin(), types.end(), type) != types.end();
    };
    const bool is_dead_float = size == 24 && words[0] == 0 && words[2] != 0;
    const bool is_keys =
        words[0] <= 1 && ((size == 120 && (words[1] & 0xffff) == 0x0303) || (size == 168 && words[1] == 8));
    if (is_dead_float || is_keys || is_among(words[1], numbers)) return words;
    return size >= 4 * sizeof *words && is_among(words[3], containers) ? words + 2 : &kIdle;
  }

  Entry newest_{};
  size_t newest_size_ = 0;
  std::array<Entry, 32> older_{};
  uint32_t replaced_ = 0;
};

}  // namespace allocswap::shim
