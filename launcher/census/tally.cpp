// Adds up a marked graph, for the process and for each site.
#include "launcher/census/census.h"
#include "launcher/census/glibc_heap.h"
#include "support/quantity.h"

namespace allocswap::census {
namespace {

class Tally {
 public:
  Tally(Census& census, const Graph& graph, ProcessMemory& memory, const Subject& subject)
      : census_(census), graph_(graph), memory_(memory), subject_(subject), sample_(census.samples.begin()) {}

  void add(uint32_t index, uint64_t start, uint64_t end) {
    const Segments::Kind kind = graph_.segments.kinds[index];
    if (kind >= Segments::kCached) {
      if (free_end_ != start) free_start_ = start;
      free_end_ = end;
      ends_in_top_ = kind == Segments::kFreeTop;
      return;
    }
    const SampledBlock* sample = nullptr;
    for (; sample_ != census_.samples.end() && sample_->address < end; ++sample_) {
      if (kind == Segments::kBlock && sample_->address >= start) sample = &*sample_;
      // The next pass will tell of one that is unconfirmed.
      if (kind != Segments::kBlock || graph_.marks[index] != kUnconfirmed)
        census_.sites[sample_->site].examined += sample_->bytes();
    }
    if (free_end_ == start) end_free_run(sample);
    before_ = sample;
    if (kind == Segments::kBlock) add_block(graph_.marks[index], start, end, sample);
  }

  void finish(GlobalNames& names) {
    constexpr double kLeastWorthName = 16.0 * kKiB;
    census_.unwalked = graph_.unwalked;
    census_.figures.possibly_lost = subject_.lists_every_block || !subject_.owners.is_glibc
                                        ? possibly_lost_by_samples_
                                        : census_.possibly_lost;
    census_.wants_second_pass = unconfirmed_ > confirmed_ / 8;
    const std::vector<LoadedFile> files = read_loaded_files(subject_.pid);
    const auto name_of = [&](uint16_t mark) -> std::string {
      if (mark >= kFirstGlobal) {
        const Graph::Global& global = graph_.globals[mark - kFirstGlobal];
        const std::string name = names.name_at(global.address, global.file, files);
        const bool is_one_variable =
            global.last_address == 0 || names.name_at(global.last_address, global.file, files) == name;
        return is_one_variable ? name : static_data_of(global.file);
      }
      return mark == kThread   ? "[a thread's stack]"
             : mark == kKernel ? "[the kernel]"
                               : "[memory outside malloc]";
    };
    for (size_t mark = kKernel; mark < held_.size() && subject_.image == nullptr; ++mark) {
      if (held_[mark] > 0) census_.holders[name_of(mark)] += held_[mark];
    }
    absl::flat_hash_map<uint32_t, Holders> of_sites;
    for (const auto& [key, bytes] : held_for_sites_) {
      if (census_.sites[key.first].examined >= kLeastWorthName)
        of_sites[key.first][name_of(key.second)] += bytes;
    }
    for (const auto& [offset, holders] : of_sites) {
      const auto most =
          std::max_element(holders.begin(), holders.end(),
                           [](const auto& left, const auto& right) { return left.second < right.second; });
      // Stray pointers reach a few of any site's blocks.
      Census::Site& site = census_.sites[offset];
      if (most->second >= site.examined / 2) site.holder = most->first;
    }
  }

 private:
  void add_block(uint16_t mark, uint64_t start, uint64_t end, const SampledBlock* sample) {
    const double resident = subject_.owners.is_glibc ? memory_.resident_bytes(start, end) : 0;
    const double live = std::max(resident - kSizeWord, 0.0);
    census_.walked += resident;
    census_.live += live;
    held_[mark] += live;
    if (mark == kLost) census_.lost += live;
    if (mark == kPossiblyLost) census_.possibly_lost += live;
    if (mark == kLost || mark == kPossiblyLost) confirmed_ += end - start;
    if (mark == kUnconfirmed) unconfirmed_ += end - start;
    if (sample == nullptr) return;
    if (mark == kLost) census_.sites[sample->site].lost.push_back(*sample);
    if (mark == kPossiblyLost) possibly_lost_by_samples_ += sample->bytes();
    if (mark >= kKernel) held_for_sites_[{sample->site, mark}] += sample->bytes();
  }

  // malloc_trim joins free chunks, and gives back the whole pages that follow a chunk's links. The blocks at
  // the two ends pin the rest.
  void end_free_run(const SampledBlock* after) {
    constexpr uint64_t kLinks = 40;
    const double resident = memory_.resident_bytes(free_start_, free_end_);
    const double returnable = ends_in_top_
                                  ? 0
                                  : memory_.resident_bytes(processor::whole_pages(free_start_ + kLinks),
                                                           free_end_ & -processor::page_size());
    census_.walked += resident;
    census_.figures.free += resident;
    census_.figures.returnable += returnable;
    for (const SampledBlock* survivor : {before_, after}) {
      if (survivor != nullptr && !ends_in_top_)
        census_.sites[survivor->site].pinned += survivor->weight * (resident - returnable) / 2;
    }
  }

  Census& census_;
  const Graph& graph_;
  ProcessMemory& memory_;
  const Subject& subject_;
  std::vector<SampledBlock>::const_iterator sample_;
  std::vector<double> held_ = std::vector<double>(kFirstGlobal + graph_.globals.size());  // By mark.
  absl::flat_hash_map<std::pair<uint32_t, uint16_t>, double> held_for_sites_;
  double possibly_lost_by_samples_ = 0;
  uint64_t confirmed_ = 0, unconfirmed_ = 0;
  uint64_t free_start_ = 0, free_end_ = UINT64_MAX;
  bool ends_in_top_ = false;
  const SampledBlock* before_ = nullptr;
};

}  // namespace

void tally(Census& census, const Graph& graph, ProcessMemory& memory, const Subject& subject,
           GlobalNames& names) {
  Tally tally(census, graph, memory, subject);
  graph.segments.for_each(
      [&](uint32_t index, uint64_t start, uint64_t end) { tally.add(index, start, end); });
  tally.finish(names);
}

}  // namespace allocswap::census
