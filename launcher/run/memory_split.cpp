#include "launcher/run/memory_split.h"

#include <algorithm>

#include "launcher/backend/description.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

using recording::Range;
using Parts = std::array<double, Moment::kParts>;

// Addresses with one owner, which is a Range's in the process with that index.
struct Piece {
  uint64_t start, end;
  uint32_t owner = Range::kNobody;
  size_t process = 0;
};

// Gives an owner to what has none yet.
void claim(std::vector<Piece>& pieces, const std::vector<Range>& ranges, size_t process) {
  std::vector<Piece> claimed;
  for (Piece rest : pieces) {
    auto range = std::partition_point(ranges.begin(), ranges.end(),
                                      [&](const Range& each) { return each.end <= rest.start; });
    for (; rest.owner == Range::kNobody && range != ranges.end() && range->start < rest.end; ++range) {
      if (range->start > rest.start) claimed.push_back({rest.start, range->start});
      claimed.push_back(
          {std::max(rest.start, range->start), std::min(rest.end, range->end), range->owner, process});
      rest.start = claimed.back().end;
    }
    if (rest.start < rest.end) claimed.push_back(rest);
  }
  pieces = std::move(claimed);
}

class ProcessSplit {
 public:
  // What was mapped or unmapped while the kernel was asked is in one of the two snapshots.
  ProcessSplit(pid_t pid, size_t index, const Snapshot& before, const Snapshot& after)
      : pid_(pid),
        pages_(pid),
        before_(before),
        after_(after),
        is_glibc_(base_name(after.processes[index].allocator) == glibc_backend().sonames[0]) {
    for (; index != SIZE_MAX; index = after.images[index].forked_from) lineage_.push_back(index);
  }

  void add(const Mapping& mapping, const Mapping& below) {
    std::vector<Piece> pieces{{mapping.start, mapping.end}};
    for (const size_t index : lineage_) {
      claim(pieces, after_.images[index].ranges, index);
      if (index < before_.images.size()) claim(pieces, before_.images[index].ranges, index);
    }
    // glibc's ranges outlive their blocks, and it never maps one in these ways.
    const bool is_stale = is_glibc_ && (mapping.stays_out_of_forks || mapping.is_shared_memory() ||
                                        (mapping.refuses_huge_pages && !below.is_accessible));
    // The longest gets what the others leave, and so is never read.
    const auto longest =
        std::max_element(pieces.begin(), pieces.end(), [](const Piece& left, const Piece& right) {
          return left.end - left.start < right.end - right.start;
        });
    std::iter_swap(longest, pieces.end() - 1);
    double left = mapping.resident;
    for (const Piece& piece : pieces) {
      const double resident = &piece == &pieces.back() || left == 0
                                  ? left
                                  : std::min(pages_.resident_bytes(piece.start, piece.end), left);
      left -= resident;
      const double share = resident > 0 ? resident * mapping.share / mapping.resident : 0;
      const Moment::Part part = piece.owner > Range::kAllocator ? Moment::kMapped
                                : piece.owner == Range::kAllocator && !is_stale
                                    ? Moment::kHeld
                                    : guess_part(pid_, piece.start, mapping, below, is_glibc_);
      parts_[part] += share;
      if (part == Moment::kMapped) mapped_[{piece.process, piece.owner}] += share;
      if (part != Moment::kHeld) continue;
      heap_resident_ += resident;
      heap_size_ += static_cast<double>(piece.end - piece.start);
    }
  }

  // Of a copy that has not called the allocator yet, we know only that it has no more than its parent's peak.
  // Returns the resident bytes that it surely has live, shared or not.
  double add_to(MemorySplit& split, bool is_copy) {
    const bool is_known = std::none_of(lineage_.begin(), lineage_.end(), [&](size_t index) {
      const ProcessSummary& process = after_.processes[index];
      return after_.is_attached || after_.images[index].misses_allocator ||
             process.allocator == process.program;
    });
    const size_t own = lineage_[0];
    double live = after_.processes[own].live.value, given = after_.images[own].given_bytes;
    if (is_copy) given = std::max(given, live = after_.processes[own].peak.value);
    if (lineage_.size() > 1) {
      const double first_given = std::max(after_.images[lineage_.back()].given_bytes, 1.0);
      given = std::max(given + after_.images[own].inherited_bytes, live);
      live = given * std::clamp(after_.processes[lineage_.back()].live.value / first_given, 0.5, 1.0);
    }
    const double must_fit = own < before_.processes.size() ? std::min(before_.processes[own].live.value,
                                                                      after_.processes[own].live.value)
                                                           : 0;
    // If the heap does not fit in the allocator's ranges, it gets its memory in a way that we do not see.
    if (!is_known || heap_size_ < must_fit / 2 - kMiB) {
      parts_[Moment::kUnknown] =
          std::exchange(parts_[Moment::kHeld], 0) + std::exchange(parts_[Moment::kUnseen], 0);
    } else if (heap_resident_ > 0) {
      const double heap = parts_[Moment::kHeld];
      const auto share_of = [&](double bytes) { return heap * std::min(bytes / heap_resident_, 1.0); };
      parts_[Moment::kLive] = share_of(live);
      parts_[Moment::kPadding] = share_of(std::max(given, live)) - share_of(live);
      parts_[Moment::kHeld] = heap - share_of(std::max(given, live));
    }
    std::transform(parts_.begin(), parts_.end(), split.parts.begin(), split.parts.begin(), std::plus<>());
    for (const auto& [owner, bytes] : mapped_) split.mapped[owner] += bytes;
    return is_copy || parts_[Moment::kLive] == 0 ? 0 : std::min(live, heap_resident_);
  }

 private:
  pid_t pid_;
  PageMap pages_;
  const Snapshot &before_, &after_;
  bool is_glibc_;
  std::vector<size_t> lineage_;  // It, and then the images that it was forked from.
  Parts parts_{};
  Recording::MappedBytes mapped_;
  double heap_resident_ = 0, heap_size_ = 0;
};

}  // namespace

Moment::Part guess_part(pid_t pid, uint64_t start, const Mapping& mapping, const Mapping& below,
                        bool is_glibc) {
  const bool touches = below.end == mapping.start && start == mapping.start;
  const bool has_guard = touches && !below.is_accessible && below.end - below.start <= kMiB;
  if (mapping.is_shared_memory()) return Moment::kShared;
  if (mapping.name == "[heap]") return Moment::kHeld;
  if (mapping.name == "[stack]") return Moment::kStacks;
  if (mapping.stays_out_of_forks) return Moment::kProfiler;
  if (is_glibc && is_start_of_thread_heap(pid, start)) return Moment::kHeld;
  if (has_guard ||
      (mapping.refuses_huge_pages && (mapping.has_inner_guards || (touches && !below.is_accessible))))
    return Moment::kStacks;
  return touches && below.is_file() && below.anonymous > 0 ? Moment::kStatic : Moment::kUnseen;
}

MemorySplit split_memory(const std::vector<ProcessStatus>& processes, const Recording& recording) {
  const Snapshot before = recording.read(Detail::kRanges);
  std::vector<std::vector<Mapping>> maps;
  maps.reserve(processes.size());
  for (const ProcessStatus& process : processes) maps.push_back(read_memory_map(process.pid));
  const Snapshot after = recording.read(Detail::kRanges);
  const std::map<int, size_t> images = newest_images(after);

  MemorySplit split;
  double most_live = 0;
  std::map<std::string, double> files;  // A share of a file would shrink with every stranger that maps it.
  for (auto map = maps.begin(); const ProcessStatus& process : processes) {
    // A child that has not allocated yet is still its parent's copy.
    const auto image = images.find(images.contains(process.pid) ? process.pid : process.parent);
    std::optional<ProcessSplit> own;
    if (image != images.end() && std::any_of(map->begin(), map->end(), is_recording))
      own.emplace(process.pid, image->second, before, after);
    if (map->empty())
      split.parts[Moment::kUnknown] +=
          read_process_status(process.pid).value_or(ProcessStatus{}).resident_bytes;
    std::map<std::string_view, double> own_files;
    for (const Mapping nothing, *below = &nothing; const Mapping& mapping : *map++) {
      if (is_recording(mapping)) {
        split.parts[Moment::kProfiler] += processes.size() == 1 ? mapping.resident : mapping.share;
      } else if (mapping.is_file() && !mapping.is_shared_memory()) {
        own_files[mapping.name] += mapping.resident - mapping.anonymous;
        split.parts[Moment::kStatic] += std::min(mapping.anonymous, mapping.share);
      } else if (own) {
        own->add(mapping, *below);
      } else {
        split.parts[Moment::kUnknown] += mapping.share;
      }
      below = &mapping;
    }
    if (own) most_live = std::max(most_live, own->add_to(split, !images.contains(process.pid)));
    for (const auto& [path, bytes] : own_files) {
      double& most = files[std::string(path)];
      most = std::max(most, bytes);
    }
  }
  // A page that one process has freed is live while it shares it with another that has not.
  const double shared_live =
      std::clamp(most_live - split.parts[Moment::kLive], 0.0, std::max(split.parts[Moment::kHeld], 0.0));
  split.parts[Moment::kLive] += shared_live;
  split.parts[Moment::kHeld] -= shared_live;
  for (double most = 0; const auto& [path, bytes] : files) {
    split.parts[Moment::kFiles] += bytes;
    if (bytes > most) split.largest_file = path;
    most = std::max(most, bytes);
  }
  return split;
}

}  // namespace allocswap
