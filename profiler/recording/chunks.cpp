#include "profiler/recording/chunks.h"

#include "profiler/recording/pages.h"

namespace allocswap {

std::vector<ChunkView> list_chunks(std::span<const std::byte> mapping) {
  constexpr size_t kPage = processor::kSmallestPage;
  const auto& header = *reinterpret_cast<const recording::Header*>(mapping.data());
  const size_t end = std::min<size_t>(header.reserved, mapping.size());
  std::vector<ChunkView> chunks;
  for (size_t offset = recording::kFirstChunk; offset + kPage <= end;) {
    const auto& chunk = *reinterpret_cast<const recording::Chunk*>(mapping.data() + offset);
    // To read a vacant page would bring it back.
    const bool is_chunk =
        !is_vacant(header, offset) && chunk.magic.load(std::memory_order_acquire) == recording::kChunkMagic;
    const size_t size = is_chunk ? chunk.size : 0;
    const bool fits = size > 0 && size % kPage == 0 && size <= end - offset;
    if (fits) chunks.push_back({chunk.process, chunk.sequence, mapping.subspan(offset, size)});
    offset += fits ? size : kPage;
  }
  std::sort(chunks.begin(), chunks.end(), [](const ChunkView& left, const ChunkView& right) {
    return std::pair(left.process, left.sequence) < std::pair(right.process, right.sequence);
  });
  // A process may have taken a chunk behind our back, and then another ahead of us.
  size_t kept = 0;
  for (const ChunkView& chunk : chunks) {
    const bool follows = kept > 0 && chunks[kept - 1].process == chunk.process;
    if (chunk.sequence == (follows ? chunks[kept - 1].sequence + 1 : 0)) chunks[kept++] = chunk;
  }
  chunks.resize(kept);
  return chunks;
}

}  // namespace allocswap
