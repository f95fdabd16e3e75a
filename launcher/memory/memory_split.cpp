#include "launcher/memory/memory_split.h"

#include <algorithm>
#include <numeric>

#include "launcher/memory/recorded_process.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

// What the recording knows of one process. What was mapped or unmapped while the kernel was asked is in one
// of the two snapshots.
class RecordedProcess {
 public:
  RecordedProcess(size_t index, const Snapshot& before, const Snapshot& after)
      : before_(before), after_(after), lineage_(lineage_of(index, after)) {}

  [[nodiscard]] Owners owners() const {
    return {runs_on_glibc(after_.processes[lineage_[0]]), [this](std::vector<Piece>& pieces) {
              for (const size_t index : lineage_) {
                claim(pieces, after_.images[index].ranges, index);
                if (index < before_.images.size()) claim(pieces, before_.images[index].ranges, index);
              }
            }};
  }

  // If the heap does not fit in the allocator's ranges, it gets its memory in a way that we do not see.
  [[nodiscard]] bool shows_its_heap(const Regions& regions) const {
    const size_t own = lineage_[0];
    const double must_fit = own < before_.processes.size() ? std::min(before_.processes[own].live.value,
                                                                      after_.processes[own].live.value)
                                                           : 0;
    return regions.heap_size >= must_fit / 2 - kMiB &&
           std::none_of(lineage_.begin(), lineage_.end(), [&](size_t index) {
             const ProcessSummary& process = after_.processes[index];
             return after_.is_attached || after_.images[index].misses_allocator ||
                    process.allocator == process.program;
           });
  }

  // The bytes that its live blocks asked for, and were given. Of a copy that has not called the allocator
  // yet, we know only that it has no more than its parent's peak.
  [[nodiscard]] std::pair<double, double> live_and_given(bool is_copy) const {
    const size_t own = lineage_[0];
    const double live = is_copy ? after_.processes[own].peak.value : after_.processes[own].live.value;
    double given = is_copy ? std::max(after_.images[own].given_bytes, live) : after_.images[own].given_bytes;
    if (lineage_.size() == 1) return {live, std::max(given, live)};
    given = std::max(given + after_.images[own].inherited_bytes, live);
    // The first process shows how much of that is padding, unless it has freed its own copy.
    const double first_given = after_.images[lineage_.back()].given_bytes;
    const double padding = first_given - after_.processes[lineage_.back()].live.value;
    const double share = padding / std::max({first_given, after_.images[own].inherited_bytes, 1.0});
    return {given * std::clamp(1 - share, 0.5, 1.0), given};
  }

 private:
  const Snapshot &before_, &after_;
  std::vector<size_t> lineage_;
};

// A large block is resident only as far as it has been written. Returns the rest, in all.
double add_unwritten(MemorySplit& split, size_t index, const Snapshot& snapshot,
                     const std::vector<Mapping>& map) {
  constexpr size_t kLargeBlock = 128 * kKiB, kMostSamples = 200'000;
  const auto& sizes = snapshot.processes[index].counts.sizes;
  if (std::reduce(sizes.begin() + recording::size_class(kLargeBlock + 1), sizes.end()) == 0) return 0;
  ProcessMemory memory(snapshot.processes[index].pid);
  double sum = 0;
  for (const SampledBlock& block : read_samples(memory, map, snapshot.images[index], kMostSamples)
                                       .value_or(std::vector<SampledBlock>())) {
    if (block.size <= kLargeBlock) continue;
    const double unwritten = memory.untouched_bytes(block.address, block.address + block.size) * block.weight;
    split.sites.unwritten[block.site] += unwritten;
    sum += unwritten;
  }
  return sum;
}

// Returns the resident bytes that it surely has live, shared or not.
double add_process(MemorySplit& split, const Regions& regions, const RecordedProcess& process, bool is_copy,
                   double unwritten) {
  auto& parts = split.parts;
  for (const auto& [part, kind] : {std::pair{MemorySample::kMapped, Regions::kProgramsMappings},
                                   {MemorySample::kStacks, Regions::kStacks},
                                   {MemorySample::kShared, Regions::kShared},
                                   {MemorySample::kProfiler, Regions::kProfiler}})
    parts[part] += regions.bytes[kind];
  for (const auto& [owner, mapped] : regions.mapped) {
    split.sites.mapped[owner].bytes += mapped.bytes;
    split.sites.mapped[owner].traits |= mapped.traits;
  }
  const bool shows_heap = process.shows_its_heap(regions);
  parts[shows_heap ? MemorySample::kUnseen : MemorySample::kUnknown] +=
      regions.bytes[Regions::kOtherAnonymous];
  if (!shows_heap) parts[MemorySample::kUnknown] += regions.in_heaps();
  if (!shows_heap || regions.heap_resident == 0) return 0;
  const auto [asked, all_given] = process.live_and_given(is_copy);
  const double live = std::max(asked - unwritten, 0.0), given = std::max(all_given - unwritten, 0.0);
  const auto share_of = [&](double bytes) {
    return regions.in_heaps() * std::min(bytes / regions.heap_resident, 1.0);
  };
  parts[MemorySample::kLive] += share_of(live);
  parts[MemorySample::kPadding] += share_of(given) - share_of(live);
  parts[MemorySample::kHeld] += regions.in_heaps() - share_of(given);
  return is_copy ? 0 : std::min(live, regions.heap_resident);
}

}  // namespace

MemorySplit split_memory(const std::vector<ProcessStatus>& processes, const Recording& recording) {
  const Snapshot before = recording.read(Detail::kRanges);
  const ResidentMemory memory(processes);
  const Snapshot after = recording.read(Detail::kRanges);
  const std::map<int, size_t> images = newest_images(after);

  MemorySplit split{.largest_file = memory.largest_file()};
  split.parts[MemorySample::kFiles] = memory.file_bytes();
  double most_live = 0;
  for (size_t index = 0; index < processes.size(); ++index) {
    // A child that has not allocated yet is still its parent's copy.
    const bool is_copy = !images.contains(processes[index].pid);
    const auto image = images.find(is_copy ? processes[index].parent : processes[index].pid);
    std::optional<RecordedProcess> recorded;
    if (image != images.end() && memory.is_recorded(index)) recorded.emplace(image->second, before, after);
    const Regions regions = memory.regions_of(index, recorded ? recorded->owners() : Owners{false});
    split.parts[MemorySample::kStatic] += regions.bytes[Regions::kStatic];
    if (recorded) {
      const double unwritten = is_copy ? 0 : add_unwritten(split, image->second, after, memory.map_of(index));
      most_live = std::max(most_live, add_process(split, regions, *recorded, is_copy, unwritten));
    } else {
      split.parts[MemorySample::kUnknown] +=
          regions.resident() - regions.bytes[Regions::kStatic] - regions.bytes[Regions::kFiles];
    }
  }
  // A page that one process has freed is live while it shares it with another that has not.
  const double shared_live = std::clamp(most_live - split.parts[MemorySample::kLive], 0.0,
                                        std::max(split.parts[MemorySample::kHeld], 0.0));
  split.parts[MemorySample::kLive] += shared_live;
  split.parts[MemorySample::kHeld] -= shared_live;
  return split;
}

}  // namespace allocswap
