// Who mapped each range of a process's anonymous memory.
#pragma once

#include "profiler/capture/chunk_writer.h"
#include "profiler/capture/host.h"

namespace allocswap::capture {

// Empty when all zero. The ranges are in the recording, for the launcher. Their number is kept here, so
// whatever is written over them, we stay within them.
class MappingTable {
 public:
  // Returns the earlier owner of the range's first byte.
  uint32_t assign(AddressRange range, uint32_t owner, ChunkWriter& writer);
  uint32_t new_owner() { return recording::Range::kFirstSite + add_shared(owners_, uint32_t{1}); }

 private:
  [[nodiscard]] recording::Range* ranges() const { return reinterpret_cast<recording::Range*>(record_ + 1); }
  bool grow(ChunkWriter& writer);

  Lock lock_{};
  recording::Mappings* record_ = nullptr;
  size_t count_ = 0, capacity_ = 0;
  std::atomic<uint32_t> owners_{};
};

}  // namespace allocswap::capture
