// It follows the form that linkers write: a header of 12 bytes, and relative addresses of four.
#include "profiler/analysis/function_ranges.h"

namespace allocswap {

FunctionRanges::FunctionRanges(const ElfView& file) : file_(file) {
  for (const Elf64_Phdr& segment : file.segments()) {
    if (segment.p_type != PT_GNU_EH_FRAME) continue;
    base_ = segment.p_vaddr;
    index_ = slice(slice(file.at_address(base_), 0, segment.p_filesz), 12);
  }
}

FunctionRange FunctionRanges::at(size_t number) const {
  const uint64_t start = base_ + entry(number)[0];
  const uint64_t fields = base_ + entry(number)[1] + 8;
  const auto [its_start, size] = ElfView::read<Pair>(file_.at_address(fields), 0);
  return {start, fields + its_start == start && size > 0 ? static_cast<uint64_t>(size) : 0};
}

std::optional<FunctionRange> FunctionRanges::around(uint64_t address) const {
  size_t after = 0;
  for (size_t end = count(); after < end;) {
    const size_t middle = (after + end) / 2;
    base_ + entry(middle)[0] <= address ? after = middle + 1 : end = middle;
  }
  const FunctionRange found = after > 0 ? at(after - 1) : FunctionRange{};
  return address - found.start < found.size ? std::optional(found) : std::nullopt;
}

}  // namespace allocswap
