#include "profiler/capture/chunk_writer.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "kernel/system_call.h"
#include "profiler/capture/private_memory.h"
#include "profiler/recording/pages.h"

namespace allocswap::capture {
namespace {

using processor::page_size;

constexpr size_t kLargestChunk = size_t{256} << 10;

constinit size_t mapping_capacity = 0;  // Our own copy: touching a page beyond the file is fatal.
constinit char* whole_file = nullptr;

}  // namespace

recording::Header* open_recording(const char* address) {
  const char* name = address != nullptr ? std::strchr(address, ' ') : nullptr;
  std::array<char, 64> path{};
  if (name == nullptr || static_cast<size_t>(name - address) >= path.size()) return nullptr;
  std::memcpy(path.data(), address, name - address);
  // The launcher may be gone and its pid reused. Opening some other file could have effects.
  std::array<char, 128> target{};
  if (system_call(SYS_readlinkat, AT_FDCWD, path.data(), target.data(), target.size() - 1) <= 0)
    return nullptr;
  if (std::strstr(target.data(), name + 1) == nullptr) return nullptr;

  const auto file = static_cast<int>(system_call(SYS_openat, AT_FDCWD, path.data(), O_RDWR | O_CLOEXEC));
  if (file < 0) return nullptr;
  recording::Header* mapped = map_recording(file);
  system_call(SYS_close, file);
  return mapped;
}

recording::Header* map_recording(int file) {
  const long size = system_call(SYS_lseek, file, 0L, SEEK_END);
  void* page = size >= static_cast<long>(recording::kFirstChunk)
                   ? map_memory(sizeof(recording::Header), MAP_SHARED, file)
                   : nullptr;
  auto* mapped = static_cast<recording::Header*>(page);
  if (mapped == nullptr || mapped->magic != recording::kMagic) return nullptr;
  advise_memory(page, sizeof(recording::Header), MADV_DONTDUMP);
  mapping_capacity = size;
  // qemu-user cannot make a second mapping from the first. x86-64 is spared the question.
  if (processor::kLargestPage != processor::kSmallestPage) {
    void* second = remap_memory(page, 0, page_size());
    if (second != nullptr) unmap_memory(second, page_size());
    whole_file = second == nullptr ? static_cast<char*>(map_memory(size, MAP_SHARED, file)) : nullptr;
  }
  return mapped;
}

// An old size of 0 makes a second mapping of the same file, which needs no descriptor. So this works after
// setuid, chroot or closing every file. It also maps all that lies between, for a moment, so under a limit it
// goes in steps.
void* ChunkWriter::map_part(uint64_t offset, size_t size) {
  if (whole_file != nullptr) return whole_file + offset;
  const size_t stride = std::max(allowance() & -page_size(), page_size());
  unlock_memory(header_, sizeof *header_);
  uint64_t left = offset;
  for (void* from = header_;;) {
    const size_t step = std::min(left, stride);
    left -= step;
    auto* view = static_cast<char*>(remap_memory(from, 0, step + (left == 0 ? size : page_size())));
    if (from != header_) unmap_memory(from, page_size());
    if (view == nullptr) return nullptr;
    unmap_memory(view, step);
    from = view + step;
    if (left == 0) return from;
  }
}

bool ChunkWriter::take_chunk(size_t needed, Priority priority) {
  const size_t least = processor::whole_pages(needed + sizeof(recording::Chunk));
  size_t size = std::max(least, std::clamp(2 * size_, page_size(), kLargestChunk));
  if (!add_to_footprint(size)) {
    if (priority == Priority::kSite) return false;
    size = least;
  }
  const size_t limit = priority == Priority::kSite ? mapping_capacity / 4 * 3 : mapping_capacity;
  const size_t offset = cannot_map_ ? 0 : take_pages(*header_, size, limit);
  if (offset == 0) return false;
  // Most short processes are spared the page for the list.
  const bool is_listed = is_attached_ || size > 4 * page_size();
  void* part = !is_listed || chunks_.reserve(chunk_count_ + 1) ? map_part(offset, size) : nullptr;
  cannot_map_ = part == nullptr;
  if (cannot_map_) return false;
  if (is_listed) chunks_[chunk_count_++] = {part, size};
  if (is_attached_) advise_memory(part, size, MADV_DONTFORK);  // A child would not have it on its list.
  chunk_ = static_cast<recording::Chunk*>(part);
  size_ = size;
  used_ = sizeof(recording::Chunk);
  chunk_->begin(size, process_, chunks_taken_++);
  return true;
}

void ChunkWriter::visit_memory(VisitMemory visit) {
  const Locked locked(lock_);
  for (size_t index = 0; index < chunk_count_; ++index) visit(chunks_[index].first, chunks_[index].second);
  chunks_.visit_memory(visit);
}

}  // namespace allocswap::capture
