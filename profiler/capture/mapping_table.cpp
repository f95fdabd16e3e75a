#include "profiler/capture/mapping_table.h"

#include <algorithm>
#include <cstring>

namespace allocswap::capture {

using recording::Range;

bool MappingTable::grow(ChunkWriter& writer) {
  // A change moves the ranges below it, so their number bounds its cost.
  constexpr size_t kFewestRanges = 32, kMostRanges = 32'768;
  const size_t capacity = std::max(4 * capacity_, kFewestRanges);
  if (capacity > kMostRanges) return false;
  const auto priority = capacity_ == 0 ? ChunkWriter::Priority::kEssential : ChunkWriter::Priority::kSite;
  auto* grown = writer.append<recording::Mappings>(capacity * sizeof(Range), priority, [&](auto& record) {
    if (record_ == nullptr) return;
    std::memcpy(reinterpret_cast<Range*>(&record + 1), ranges(), count_ * sizeof(Range));
    record.count.set(count_);
    record.misses_allocator = record_->misses_allocator;
  });
  if (grown == nullptr) return false;
  record_ = grown;
  capacity_ = capacity;
  return true;
}

uint32_t MappingTable::assign(AddressRange range, uint32_t owner, ChunkWriter& writer) {
  const auto [start, end] = range;
  const Locked locked(lock_);
  if (record_ == nullptr && (owner == Range::kNobody || !grow(writer))) return Range::kNobody;
  const bool has_room = count_ + 2 <= capacity_ || grow(writer);
  // Those that it overlaps or touches.
  Range* const past = ranges() + count_;
  Range* const first =
      std::partition_point(ranges(), past, [&](const Range& each) { return each.start > range.end; });
  Range* last = first;
  uint32_t earlier = Range::kNobody;
  for (; last != past && last->end >= start; ++last) {
    if (last->start <= start && start < last->end) earlier = last->owner;
  }

  std::array<Range, 3> pieces{};
  size_t count = 0;
  const auto add = [&](const Range& piece) {
    if (count > 0 && pieces[count - 1].start == piece.end && pieces[count - 1].owner == piece.owner) {
      pieces[count - 1].start = piece.start;
    } else if (has_room || count_ + count < capacity_ + (last - first)) {
      pieces[count++] = piece;
    } else if (piece.owner == Range::kAllocator) {
      record_->misses_allocator = 1;
    }
  };
  if (first != last && first->end > end) add({std::max(first->start, end), first->end, first->owner});
  if (owner != Range::kNobody) add({start, end, owner});
  if (first != last && last[-1].start < start)
    add({last[-1].start, std::min(last[-1].end, start), last[-1].owner});
  if (first + count != last) std::memmove(first + count, last, (past - last) * sizeof(Range));
  std::copy_n(pieces.begin(), count, first);
  count_ += count - (last - first);
  record_->count.set(count_);
  return earlier;
}

}  // namespace allocswap::capture
