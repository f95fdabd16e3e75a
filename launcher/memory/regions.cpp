#include "launcher/memory/regions.h"

#include <sys/sysmacros.h>

#include <algorithm>
#include <numeric>

#include "launcher/memory/totals.h"
#include "launcher/system/elf_file.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

using recording::Range;

bool is_ordinary_file(const Mapping& mapping) { return mapping.is_file() && !mapping.is_shared_memory(); }

// A piece with no owner goes by the ways of libc, the loader and the kernel.
Regions::Kind kind_of(ProcessMemory& memory, const Piece& piece, const Mapping& mapping, const Mapping& below,
                      bool is_glibc) {
  // glibc's ranges outlive their blocks, and it never maps one in these ways.
  const bool is_stale = is_glibc && (mapping.stays_out_of_forks || mapping.is_shared_memory() ||
                                     (mapping.refuses_huge_pages && !below.is_accessible));
  if (piece.owner >= Range::kUnnamed) return Regions::kProgramsMappings;
  if (piece.owner == Range::kPymalloc || (piece.owner == Range::kAllocator && !is_stale))
    return Regions::kAllocatorsRanges;
  const bool touches = below.end == mapping.start && piece.start == mapping.start;
  const bool has_guard = touches && !below.is_accessible && below.end - below.start <= kMiB;
  if (mapping.is_shared_memory()) return Regions::kShared;
  if (mapping.name == "[heap]") return Regions::kMainHeap;
  if (mapping.name == "[stack]") return Regions::kStacks;
  if (mapping.stays_out_of_forks) return Regions::kProfiler;
  // Where we cannot read its header, its address must do.
  if (is_glibc && could_start_thread_heap(piece.start) &&
      (!memory.is_open() || memory.state_at(piece.start, 0).is_swapped() ||
       thread_heap_at(memory, piece.start)))
    return Regions::kThreadHeaps;
  if (has_guard ||
      (mapping.refuses_huge_pages && (mapping.has_inner_guards || (touches && !below.is_accessible))))
    return Regions::kStacks;
  return touches && below.is_file() && below.anonymous > 0 ? Regions::kStatic : Regions::kOtherAnonymous;
}

// The part of a file's static data that starts as zeros follows its last mapping, and has no name. Empty if
// that file cannot be read.
std::optional<uint64_t> end_of_static_data(pid_t pid, const Mapping& last) {
  const std::optional<ElfFile> file = ElfFile::open(cat("/proc/", pid, "/root", last.name));
  if (!file) return std::nullopt;
  uint64_t zeros = 0;
  for (const Elf64_Phdr& segment : file->segments()) {
    if (segment.p_type == PT_LOAD)
      zeros = processor::whole_pages(segment.p_vaddr + segment.p_memsz) -
              processor::whole_pages(segment.p_vaddr + segment.p_filesz);
  }
  return last.end + zeros;
}

uint32_t traits_of(const Mapping& mapping) {
  return (mapping.is_shared ? kIsShared : 0U) | (mapping.is_locked ? kIsLocked : 0U);
}

// Asking the file system itself could block.
bool is_in_memory_only(pid_t pid, dev_t device) {
  for (const std::string& mount : split(read_file(folder_in_proc(pid) + "/mountinfo").value_or(""), "\n")) {
    if (contains(mount, cat(" ", major(device), ":", minor(device), " ")) &&
        (contains(mount, " - tmpfs ") || contains(mount, " - ramfs ")))
      return true;
  }
  return false;
}

void add_pieces(Regions& regions, std::vector<Piece> pieces, ProcessMemory& pages, const Mapping& mapping) {
  // The longest gets what the others leave, and so is never read.
  const auto longest = std::max_element(
      pieces.begin(), pieces.end(),
      [](const Piece& left, const Piece& right) { return left.end - left.start < right.end - right.start; });
  std::iter_swap(longest, pieces.end() - 1);
  double left = mapping.resident;
  for (const Piece& piece : pieces) {
    const double resident = &piece == &pieces.back() || left == 0
                                ? left
                                : std::min(pages.resident_bytes(piece.start, piece.end), left);
    left -= resident;
    const double share = resident > 0 ? resident * mapping.share / mapping.resident : 0;
    const Regions::Kind kind = piece.kind;
    regions.bytes[kind] += share;
    if (kind == Regions::kProgramsMappings) {
      regions.mapped[{piece.process, piece.owner}].bytes += share;
      regions.mapped[{piece.process, piece.owner}].traits |= traits_of(mapping);
    }
    if (kind == Regions::kThreadHeaps && mapping.is_accessible) ++regions.thread_heaps;
    if (kind != Regions::kMainHeap && kind != Regions::kThreadHeaps && kind != Regions::kAllocatorsRanges)
      continue;
    regions.heap_resident += resident;
    regions.heap_size += static_cast<double>(piece.end - piece.start);
  }
}

}  // namespace

bool is_recording(const Mapping& mapping) { return contains(mapping.name, recording::kNamePrefix); }

std::vector<Piece> pieces_of(ProcessMemory& memory, pid_t pid, const Mapping& mapping, const Mapping& below,
                             const Owners& owners) {
  constexpr uint64_t kLeastMappedBlock = 128 * kKiB;
  if (is_ordinary_file(mapping))
    return {{.start = mapping.start, .end = mapping.end, .kind = Regions::kStatic}};
  std::vector<Piece> pieces{{mapping.start, mapping.end}};
  if (owners.claim) owners.claim(pieces);
  for (Piece& piece : pieces) piece.kind = kind_of(memory, piece, mapping, below, owners.is_glibc);
  if (const Piece first = pieces[0];
      first.kind == Regions::kStatic && first.end - first.start > kLeastMappedBlock) {
    const uint64_t end = end_of_static_data(pid, below).value_or(first.end);
    if (end < first.end) pieces[0] = {end, first.end};
    if (end < first.end && end > first.start)
      pieces.insert(pieces.begin(), {.start = first.start, .end = end, .kind = Regions::kStatic});
  }
  return pieces;
}

double Regions::resident() const { return std::reduce(bytes.begin(), bytes.end()); }

ResidentMemory::ResidentMemory(const std::vector<ProcessStatus>& processes) {
  for (const ProcessStatus& process : processes) {
    std::map<std::string, double> own_files;
    for (const Mapping& mapping : maps_.emplace_back(process.pid, read_memory_map(process.pid)).second) {
      if (is_ordinary_file(mapping)) own_files[mapping.name] += mapping.resident - mapping.anonymous;
    }
    for (const auto& [path, bytes] : own_files) files_[path] = std::max(files_[path], bytes);
  }
}

bool ResidentMemory::is_recorded(size_t index) const {
  return std::any_of(maps_[index].second.begin(), maps_[index].second.end(), is_recording);
}

Regions ResidentMemory::regions_of(size_t index, const Owners& owners) const {
  const auto& [pid, map] = maps_[index];
  ProcessMemory pages(pid);
  Regions regions;
  if (map.empty()) regions.bytes[Regions::kUnknown] = memory_in_status(read_status(pid)).resident;
  for (const Mapping nothing, *below = &nothing; const Mapping& mapping : map) {
    regions.anonymous += mapping.anonymous;
    regions.huge += mapping.huge;
    regions.asks_for_huge_pages |= mapping.asks_for_huge_pages;
    if (is_recording(mapping)) {
      const double bytes = maps_.size() == 1 ? mapping.resident : mapping.share;
      regions.bytes[Regions::kProfiler] += bytes;
      regions.recording += bytes;
    } else if (is_ordinary_file(mapping)) {
      regions.bytes[Regions::kFiles] += mapping.resident - mapping.anonymous;
      regions.bytes[Regions::kStatic] += std::min(mapping.anonymous, mapping.share);
    } else {
      add_pieces(regions, pieces_of(pages, pid, mapping, *below, owners), pages, mapping);
    }
    below = &mapping;
  }
  return regions;
}

double ResidentMemory::file_bytes() const {
  double sum = 0;
  for (const auto& [path, bytes] : files_) sum += bytes;
  return sum;
}

LargestFile ResidentMemory::largest_file() const {
  const auto largest =
      std::max_element(files_.begin(), files_.end(),
                       [](const auto& left, const auto& right) { return left.second < right.second; });
  if (largest == files_.end()) return {};
  LargestFile file{largest->first};
  std::pair<pid_t, dev_t> holder;
  for (const auto& [pid, map] : maps_) {
    for (const Mapping& mapping : map) {
      if (mapping.name == file.path) file.traits |= traits_of(mapping), holder = {pid, mapping.device};
    }
  }
  if (is_in_memory_only(holder.first, holder.second)) file.traits |= kIsInMemoryOnly;
  return file;
}

}  // namespace allocswap
