#include "profiler/format/memory_parts.h"

#include <algorithm>

namespace allocswap {

MemoryParts MemoryParts::at(const MemorySample& moment, bool is_attached) {
  const auto& parts = moment.parts;
  // Every process has pages of files, so a moment with none was never split.
  if (is_attached || parts[MemorySample::kFiles] == 0 ||
      parts[MemorySample::kUnknown] > moment.resident() / 20) {
    const bool has_live = moment.live_bytes > 0;
    return {moment.resident(),
            has_live
                ? std::optional(std::min(moment.live_bytes, moment.resident() - parts[MemorySample::kFiles]))
                : std::nullopt,
            {},
            {},
            parts[MemorySample::kFiles] > 0 ? std::optional(parts[MemorySample::kFiles]) : std::nullopt};
  }
  return {moment.resident(), parts[MemorySample::kLive],
          parts[MemorySample::kPadding] + parts[MemorySample::kHeld],
          moment.outside_malloc() + parts[MemorySample::kProfiler], parts[MemorySample::kFiles]};
}

MemoryParts& MemoryParts::operator+=(const MemoryParts& other) {
  resident += other.resident;
  for (const auto part :
       {&MemoryParts::live, &MemoryParts::allocator, &MemoryParts::outside_malloc, &MemoryParts::files}) {
    std::optional<double>& own = this->*part;
    const std::optional<double>& more = other.*part;
    own = own && more ? std::optional(*own + *more) : std::nullopt;
  }
  return *this;
}

}  // namespace allocswap
