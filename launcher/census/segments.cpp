#include "launcher/census/segments.h"

namespace allocswap::census {
namespace {

// As std::partition_point, but with no branch for the processor to guess. Most of a pass is spent here.
template <typename Item, typename Condition>
size_t count_while(const Item* items, size_t size, Condition condition) {
  if (size == 0) return 0;
  size_t low = 0;
  for (; size > 1; size -= size / 2) low += size / 2 * static_cast<size_t>(condition(items[low + size / 2]));
  return low + static_cast<size_t>(condition(items[low]));
}

}  // namespace

Segments::Segments(size_t most) {
  kinds.reserve(std::clamp<size_t>(most, 1, UINT32_MAX));
  offsets_.reserve(kinds.capacity());
  cut_at(0, kGap);
}

void Segments::cut_at(uint64_t address, Kind kind) {
  constexpr uint64_t kMostEmptyPages = 256;
  if (kinds.size() == kinds.capacity()) throw NoRoom{};
  const uint64_t number = address >> kPageBits;
  const auto next_number = [&] { return extents_.back().number + pages_.size() - extents_.back().first; };
  if (extents_.empty() || number > next_number() + kMostEmptyPages)
    extents_.push_back({number, static_cast<uint32_t>(pages_.size())});
  while (next_number() <= number) pages_.push_back(size());
  offsets_.push_back(address & ((1 << kPageBits) - 1));
  kinds.push_back(kind);
}

// The last is always a gap.
void Segments::add(uint64_t start, uint64_t end, Kind kind) {
  if (start < end_ || start == 0 || end <= start || end >> 57 != 0) return;
  if (start == end_) {
    kinds.back() = kind;
  } else {
    cut_at(start, kind);
  }
  cut_at(end_ = end, kGap);
  if (kind == kTables) return;
  lowest_ = std::min(lowest_, start);
  for (uint64_t high = start >> 32; high <= end >> 32; ++high) near_[high & 0xffff] = true;
}

std::pair<uint32_t, bool> Segments::page_of(uint64_t address) const {
  const uint64_t number = address >> kPageBits;
  const size_t extent = count_while(extents_.data(), extents_.size(),
                                    [&](const Extent& each) { return each.number <= number; }) -
                        1;
  const uint64_t page = extents_[extent].first + number - extents_[extent].number;
  return {std::min<uint64_t>(page, end_of_extent(extent)), page < end_of_extent(extent)};
}

void Segments::prefetch(uint64_t address) const {
  const auto [page, is_kept] = page_of(address);
  if (!is_kept) return;
  __builtin_prefetch(offsets_.data() + pages_[page]);
  __builtin_prefetch(offsets_.data() + first_on(page + 1));
}

Segments::Found Segments::find(uint64_t address) const {
  const auto [page, is_kept] = page_of(address);
  const uint32_t first = first_on(page);
  if (!is_kept) return {first - 1, false};
  const auto offset = static_cast<uint16_t>(address & ((1 << kPageBits) - 1));
  const auto before = static_cast<uint32_t>(count_while(offsets_.data() + first, first_on(page + 1) - first,
                                                        [&](uint16_t each) { return each <= offset; }));
  return {first + before - 1, before > 0 && offsets_[first + before - 1] == offset};
}

uint64_t Segments::start_of(uint32_t index) const {
  const auto page =
      static_cast<uint32_t>(std::upper_bound(pages_.begin(), pages_.end(), index) - pages_.begin() - 1);
  const auto extent = std::partition_point(extents_.begin(), extents_.end(),
                                           [&](const Extent& each) { return each.first <= page; }) -
                      1;
  return ((extent->number + page - extent->first) << kPageBits) + offsets_[index];
}

}  // namespace allocswap::census
