#include "launcher/memory/copies.h"

#include <algorithm>

#include "support/quantity.h"

namespace allocswap {
namespace {

// Of what the parent has resident, each process with a page to itself has a copy, but for one: the original.
// The others are taken to share a single page.
class Family {
 public:
  explicit Family(const std::vector<Piece>& pieces) : pieces_(pieces) {}

  // The parent comes first. `has` says whether the process inherited the piece with that index.
  template <typename Has>
  void add(pid_t pid, Has has) {
    constexpr uint64_t kReadAhead = 256 * kKiB;
    ProcessMemory memory(pid);
    const bool is_parent = pages_.empty();
    size_t page = 0;
    for (size_t index = 0; index < pieces_.size(); ++index) {
      const Piece& piece = pieces_[index];
      const bool has_it = has(index);
      for (uint64_t at = piece.start; at < piece.end; at = processor::whole_pages(at + 1), ++page) {
        const PageState state = has_it ? memory.state_at(at, piece.end + kReadAhead) : PageState{};
        const bool is_own = state.is_present() && state.is_private();
        if (is_parent) pages_.push_back({.is_in_parent = is_own});
        if (is_own && state.is_exclusive()) ++pages_[page].exclusive;
        if (is_own && !state.is_exclusive()) pages_[page].is_shared = true;
      }
    }
  }

  // For each piece.
  [[nodiscard]] std::vector<double> copied_bytes() const {
    std::vector<double> copied;
    auto page = pages_.begin();
    for (const Piece& piece : pieces_) {
      double& sum = copied.emplace_back();
      for (uint64_t at = piece.start, next = 0; at < piece.end; at = next, ++page) {
        next = std::min(processor::whole_pages(at + 1), piece.end);
        if (page->is_in_parent)
          sum += static_cast<double>(next - at) * (page->exclusive - (page->is_shared ? 0 : 1));
      }
    }
    return copied;
  }

 private:
  struct Page {
    uint16_t exclusive = 0;
    bool is_in_parent = false, is_shared = false;
  };

  const std::vector<Piece>& pieces_;
  std::vector<Page> pages_;
};

// Where every call is recorded, only some are timed. Those then stand for the rest of their site.
std::vector<SampledBlock> those_with_ages(const std::vector<SampledBlock>& samples) {
  std::map<uint32_t, std::pair<double, double>> timed_and_all;
  std::vector<SampledBlock> timed;
  for (const SampledBlock& block : samples) {
    auto& [with_age, all] = timed_and_all[block.site];
    all += block.bytes();
    if (block.born == 0 || block.size == 0) continue;
    with_age += block.bytes();
    timed.push_back(block);
  }
  for (SampledBlock& block : timed)
    block.weight *= static_cast<float>(timed_and_all[block.site].second / timed_and_all[block.site].first);
  return timed;
}

}  // namespace

std::vector<ProcessStatus> forks_of(size_t index, const Snapshot& snapshot,
                                    const std::vector<ProcessStatus>& processes) {
  const pid_t pid = snapshot.processes[index].pid;
  const auto parent = std::find_if(processes.begin(), processes.end(),
                                   [&](const ProcessStatus& process) { return process.pid == pid; });
  std::vector<ProcessStatus> forks;
  std::copy_if(processes.begin(), processes.end(), std::back_inserter(forks),
               [&](const ProcessStatus& process) {
                 return process.parent == pid && process.is_unchanged_fork && parent != processes.end() &&
                        process.heap_start == parent->heap_start;
               });
  return forks;
}

Copies measure_copies(size_t index, const Snapshot& snapshot, const std::vector<SampledBlock>& all_samples,
                      const std::vector<ProcessStatus>& forks) {
  const std::vector<SampledBlock> samples = those_with_ages(all_samples);
  constexpr uint64_t kLargestPiece = 64 * kGiB;  // A larger one is a reservation.
  std::vector<Piece> pieces;
  pieces.reserve(samples.size());
  for (const SampledBlock& block : samples)
    pieces.push_back({block.address, block.address + std::min(block.size, kLargestPiece)});
  for (const auto& [start, end, owner] : snapshot.images[index].ranges) {
    if (owner >= recording::Range::kFirstSite && end - start <= kLargestPiece)
      pieces.push_back({start, end, owner});
  }
  Family family(pieces);
  family.add(snapshot.processes[index].pid, [](size_t) { return true; });
  const std::map<int, size_t> images = newest_images(snapshot);
  for (const ProcessStatus& fork : forks) {
    const auto image = images.find(fork.pid);
    family.add(fork.pid, [&](size_t piece) {
      if (piece < samples.size()) return samples[piece].born <= fork.started;
      // What each has mapped since the fork tends to get the same address.
      std::vector own{Piece{pieces[piece].start, pieces[piece].end}};
      if (image != images.end()) claim(own, snapshot.images[image->second].ranges, 0);
      return own.size() == 1 && own[0].owner == recording::Range::kNobody;
    });
  }
  Copies copies;
  const std::vector<double> copied = family.copied_bytes();
  for (size_t piece = 0; piece < pieces.size(); ++piece) {
    if (copied[piece] == 0) continue;
    if (piece < samples.size()) {
      copies.of_blocks[samples[piece].site] += copied[piece] * samples[piece].weight;
    } else {
      copies.of_mappings[pieces[piece].owner] += copied[piece];
    }
  }
  return copies;
}

}  // namespace allocswap
