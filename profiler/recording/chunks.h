// Walks the chunks of a recording, and their records. It is safe on any bytes, and while they change.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "profiler/recording/layout.h"

namespace allocswap {

struct ChunkView {
  uint32_t process, sequence;
  std::span<const std::byte> bytes;
};

// By process, each in the order of its writing.
std::vector<ChunkView> list_chunks(std::span<const std::byte> mapping);

// Calls `visit` with the kind and the bytes of each whole record. False if that does, or if one is damaged.
template <typename Visitor>
bool visit_records(const ChunkView& view, bool wants_sites, Visitor visit) {
  const auto& chunk = *reinterpret_cast<const recording::Chunk*>(view.bytes.data());
  const size_t used = (wants_sites ? chunk.used : chunk.only_sites_from).load(std::memory_order_acquire);
  auto rest = view.bytes.first(std::clamp(used, sizeof chunk, view.bytes.size())).subspan(sizeof chunk);
  while (rest.size() >= recording::kCacheLine) {
    const auto [kind, size] = *reinterpret_cast<const recording::Record*>(rest.data());
    if (size == 0 || size > rest.size() || size % recording::kCacheLine != 0 ||
        !visit(kind, rest.first(size)))
      return false;
    rest = rest.subspan(size);
  }
  return true;
}

// Null unless it is a T.
template <typename T>
const T* record_as(recording::Kind kind, std::span<const std::byte> bytes) {
  return kind == T::kKind && bytes.size() >= sizeof(T) ? reinterpret_cast<const T*>(bytes.data()) : nullptr;
}

// What follows a record, or nothing if `count` items would not fit in its `size`.
template <typename Item, typename T>
std::optional<std::span<const Item>> items_after(const T& record, size_t count, size_t size) {
  if (count > (size - sizeof record) / sizeof(Item)) return std::nullopt;
  return std::span(reinterpret_cast<const Item*>(&record + 1), count);
}

}  // namespace allocswap
