#include "launcher/memory/recorded_process.h"

#include <algorithm>

#include "launcher/backend/description.h"
#include "profiler/capture/live_table.h"

namespace allocswap {
namespace {

using capture::LiveBlock;
using capture::LiveTable;

// Its parts that have been used. Nothing in them is trusted.
std::vector<LiveTable::Shard*> read_shards(ProcessMemory& memory, uint64_t address, LiveTable::Shards& room) {
  memory.copy(address, static_cast<void*>(&room), sizeof room);
  std::vector<LiveTable::Shard*> shards;
  for (LiveTable::Shard& shard : room) {
    if (shard.highest < shard.blocks.capacity() && shard.blocks.address() % sizeof(uint64_t) == 0)
      shards.push_back(&shard);
  }
  return shards;
}

// 0 if it is elsewhere.
uint64_t offset_in_recording(const std::vector<Mapping>& map, uint64_t address) {
  const auto mapping =
      std::partition_point(map.begin(), map.end(), [&](const Mapping& each) { return each.end <= address; });
  return mapping != map.end() && mapping->start <= address && is_recording(*mapping)
             ? mapping->file_offset + address - mapping->start
             : 0;
}

}  // namespace

bool is_image_of(const std::vector<Mapping>& map, const Snapshot::Image& image) {
  return offset_in_recording(map, image.own_address) == image.offset;
}

std::vector<size_t> lineage_of(size_t index, const Snapshot& snapshot) {
  std::vector<size_t> lineage;
  for (; index != SIZE_MAX; index = snapshot.images[index].forked_from) lineage.push_back(index);
  return lineage;
}

bool runs_on_glibc(const ProcessSummary& process) {
  return base_name(process.allocator) == glibc_backend().sonames[0];
}

void claim(std::vector<Piece>& pieces, const std::vector<recording::Range>& ranges, size_t process) {
  std::vector<Piece> claimed;
  for (Piece rest : pieces) {
    auto range = std::partition_point(ranges.begin(), ranges.end(),
                                      [&](const recording::Range& each) { return each.end <= rest.start; });
    for (; rest.owner == recording::Range::kNobody && range != ranges.end() && range->start < rest.end;
         ++range) {
      if (range->start > rest.start) claimed.push_back({rest.start, range->start});
      claimed.push_back(
          {std::max(rest.start, range->start), std::min(rest.end, range->end), range->owner, process});
      rest.start = claimed.back().end;
    }
    if (rest.start < rest.end) claimed.push_back(rest);
  }
  pieces = std::move(claimed);
}

std::optional<std::vector<SampledBlock>> read_samples(ProcessMemory& memory, const std::vector<Mapping>& map,
                                                      const Snapshot::Image& image, size_t most) {
  LiveTable::Shards room;
  const std::vector<LiveTable::Shard*> shards = read_shards(memory, image.table_address, room);
  size_t entries = 0;
  for (const LiveTable::Shard* shard : shards) entries += shard->highest;
  if (entries > most) return std::nullopt;
  std::vector<SampledBlock> samples;
  samples.reserve(entries);
  std::vector<LiveBlock> blocks;
  for (const LiveTable::Shard* shard : shards) {
    blocks.resize(size_t{shard->highest} + 1);
    memory.copy(shard->blocks.address(), blocks.data(), blocks.size() * sizeof(LiveBlock));
    for (const LiveBlock& block : blocks) {
      const uint64_t site =
          block.address != 0 ? offset_in_recording(map, reinterpret_cast<uintptr_t>(block.site)) : 0;
      if (site != 0 && block.weight >= 1 && block.weight < 1e18F && block.address >> 56 == 0)
        samples.push_back({block.address, block.size, static_cast<double>(block.born) / 1e9, block.weight,
                           static_cast<uint32_t>(site)});
    }
  }
  std::sort(samples.begin(), samples.end(),
            [](const SampledBlock& left, const SampledBlock& right) { return left.address < right.address; });
  return samples;
}

std::vector<Piece> find_table_of_samples(ProcessMemory& memory, uint64_t address) {
  LiveTable::Shards room;
  std::vector<Piece> pieces;
  for (const LiveTable::Shard* shard : read_shards(memory, address, room)) {
    const uint64_t start = shard->blocks.address();
    pieces.push_back({start, start + shard->blocks.capacity() * sizeof(LiveBlock)});
  }
  std::sort(pieces.begin(), pieces.end(),
            [](const Piece& left, const Piece& right) { return left.start < right.start; });
  return pieces;
}

}  // namespace allocswap
