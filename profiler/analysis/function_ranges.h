#pragma once

#include <array>

#include "shim/children/elf_view.h"

namespace allocswap {

struct FunctionRange {
  uint64_t start = 0, size = 0;
};

// The functions in the index of a file's .eh_frame, in order. Stripped files have that too.
class FunctionRanges {
 public:
  explicit FunctionRanges(const ElfView& file);
  [[nodiscard]] size_t count() const { return index_.size() / sizeof(Pair); }
  // Of size 0 if it is described in an unusual form.
  [[nodiscard]] FunctionRange at(size_t number) const;
  [[nodiscard]] std::optional<FunctionRange> around(uint64_t address) const;

 private:
  using Pair = std::array<int32_t, 2>;
  [[nodiscard]] Pair entry(size_t number) const { return ElfView::read<Pair>(index_, number * sizeof(Pair)); }

  ElfView file_;
  uint64_t base_ = 0;
  std::string_view index_;
};

}  // namespace allocswap
