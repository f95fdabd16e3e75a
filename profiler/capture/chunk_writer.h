// Appends records to the shared mapping.
#pragma once

#include <new>
#include <utility>

#include "kernel/lock.h"
#include "profiler/capture/private_memory.h"
#include "profiler/recording/layout.h"

namespace allocswap::capture {

// Maps the header that `address` ("PATH NAME") leads to, and keeps no descriptor. Null on failure.
recording::Header* open_recording(const char* address);
recording::Header* map_recording(int file);

// One for each process. Ready for use when all zero.
class ChunkWriter {
 public:
  // Sites may take three quarters of the mapping, so that later processes are still counted.
  enum class Priority { kEssential, kSite };

  void start(recording::Header* header, uint32_t process) {
    header_ = header;
    process_ = process;
    is_attached_ = header->attached != 0;
  }
  // Unless the recording was attached, it leaves out the first few pages.
  void visit_memory(VisitMemory visit);

  // Lets `fill` complete a zeroed record, with `extra` bytes after it, and then shows it to the
  // reader. Null when there is no room.
  template <typename T, typename Fill>
  T* append(size_t extra, Priority priority, Fill fill) {
    const size_t size = (sizeof(T) + extra + recording::kCacheLine - 1) & ~(recording::kCacheLine - 1);
    const Locked locked(lock_);
    if (used_ + size > size_ && !take_chunk(size, priority)) return nullptr;
    auto* record = reinterpret_cast<T*>(reinterpret_cast<char*>(chunk_) + used_);
    record->kind = T::kKind;
    record->size = size;
    fill(*record);
    used_ += size;
    chunk_->show(used_, T::kKind);
    return record;
  }

 private:
  void* map_part(uint64_t offset, size_t size);
  bool take_chunk(size_t needed, Priority priority);

  Lock lock_{};
  recording::Header* header_ = nullptr;
  uint32_t process_ = 0;
  recording::Chunk* chunk_ = nullptr;
  uint32_t chunks_taken_ = 0;
  size_t size_ = 0;
  size_t used_ = 0;
  bool cannot_map_ = false, is_attached_ = false;
  GrowingArray<std::pair<void*, size_t>> chunks_;
  size_t chunk_count_ = 0;
};

}  // namespace allocswap::capture
