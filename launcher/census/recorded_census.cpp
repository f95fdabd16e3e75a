#include "launcher/census/recorded_census.h"

#include "launcher/memory/copies.h"
#include "support/clock.h"

namespace allocswap::census {
namespace {

// glibc's chunks tell for themselves where its memory is, and the ranges that it had may be stale.
Subject subject_of(size_t index, const Snapshot& snapshot) {
  const ProcessSummary& process = snapshot.processes[index];
  const bool is_glibc = runs_on_glibc(process);
  const auto claim_for_lineage = [&snapshot, index, is_glibc](std::vector<Piece>& pieces) {
    for (const size_t each : lineage_of(index, snapshot)) claim(pieces, snapshot.images[each].ranges, each);
    if (!is_glibc) return;
    std::vector<Piece> joined;
    for (Piece piece : pieces) {
      if (piece.owner == recording::Range::kAllocator) piece.owner = recording::Range::kNobody;
      if (joined.empty() || joined.back().owner != piece.owner) joined.push_back(piece);
      joined.back().end = piece.end;
    }
    pieces = std::move(joined);
  };
  const Losses& lost = snapshot.losses;
  return {live_thread_of(process.pid),
          {is_glibc, claim_for_lineage},
          &snapshot.images[index],
          !snapshot.is_attached,
          snapshot.mode == recording::Mode::kExact && !snapshot.is_attached && !process.forked &&
              lost.samples + lost.threads + lost.sandboxed == 0};
}

// A block with no time of birth is as old as the pass that first found it lost.
Estimate add_up(const std::vector<SampledBlock>& blocks, double born_after = -1) {
  Estimate sum;
  for (const SampledBlock& block : blocks) {
    if (block.born > born_after)
      sum += {block.bytes(), block.bytes() * static_cast<double>(block.size) * (block.weight - 1)};
  }
  return sum;
}

const SampledBlock* find_same(const std::vector<SampledBlock>& blocks, const SampledBlock& block) {
  const auto found = std::partition_point(
      blocks.begin(), blocks.end(), [&](const SampledBlock& each) { return each.address < block.address; });
  return found != blocks.end() && found->address == block.address && found->site == block.site &&
                 (found->born == block.born || found->born == 0 || block.born == 0)
             ? &*found
             : nullptr;
}

void save(Recording& recording, const Subject& subject, Census& census, Copies& copies, double end_of_youth) {
  const CensusOfProcess& figures = census.figures;
  const Snapshot fresh = recording.read(Detail::kSitePlaces);
  const auto image = std::find_if(fresh.images.begin(), fresh.images.end(), [&](const Snapshot::Image& each) {
    return each.offset == subject.image->offset && each.id == subject.image->id;
  });
  if (image == fresh.images.end()) return;
  // A pass that fails takes nothing from what an earlier one found.
  CensusOfProcess& saved = recording.record_at<recording::Process>(image->offset).census;
  const bool is_news = figures.outcome >= saved.outcome || !saved.is_examined();
  if (is_news) saved = figures;
  for (const auto& [process, offset] : fresh.site_places) {
    if (fresh.images[process].offset != image->offset) continue;
    auto& record = recording.record_at<recording::Site>(offset);
    // Workers that have ended take their copies with them.
    record.census.copied =
        std::max(record.census.copied, record.mapping_owner != 0 ? copies.of_mappings[record.mapping_owner]
                                                                 : copies.of_blocks[offset]);
    if (!is_news) continue;
    const Census::Site& site = census.sites[offset];
    const Estimate lost = add_up(site.lost);
    record.lost.value.set(lost.value);
    record.lost.variance.set(lost.variance);
    // What is lost only by the exit was no loss while the program ran.
    const double lately = figures.outcome == CensusOfProcess::kExaminedAtExit
                              ? std::min(record.census.lost_lately, lost.value)
                              : add_up(site.lost, end_of_youth).value;
    record.census = {site.examined, lately, site.pinned, record.census.copied};
    // A structure whose head keeps moving is not reached in every pass of a walked heap.
    if (!site.holder.empty() || !subject.owners.is_glibc)
      record.holder = site.holder.empty() ? 0 : recording.number_of_holder(site.holder);
  }
}

}  // namespace

// A block that was freed after all had a pointer that we cannot see, such as one that was sent down a pipe.
// Its site is believed only while it has lost four times as many as came back.
void RecordedCensus::weigh_losses(Census& census) {
  for (auto& [offset, record] : sites_) {
    for (const SampledBlock& block : record.lost)
      record.came_back += find_same(census.samples, block) == nullptr ? 1 : 0;
    if (!census.sites.contains(offset)) record.lost.clear();
  }
  for (auto& [offset, site] : census.sites) {
    if (site.lost.empty() && !sites_.contains(offset)) continue;
    SiteRecord& record = sites_[offset];
    for (SampledBlock& block : site.lost) {
      const SampledBlock* known = find_same(record.lost, block);
      if (block.born == 0) block.born = known != nullptr ? known->born : now();
    }
    record.lost = site.lost;
    if (site.lost.size() <= 4 * record.came_back) site.lost.clear();
  }
}

void RecordedCensus::take(Setting& setting, size_t index, const Snapshot& snapshot,
                          const std::vector<ProcessStatus>& tree) {
  Subject subject = subject_of(index, snapshot);
  subject.is_called_off = &setting.is_called_off;
  const ProcessStatus status = read_process_status(snapshot.processes[index].pid).value_or(ProcessStatus{});
  std::optional<Census> census = examiner_.pass(subject, setting.names);
  if (census && census->wants_second_pass) census = examiner_.pass(subject, setting.names);
  if (!census) return;
  CensusOfProcess& figures = census->figures;
  figures.seconds = now() - snapshot.started;
  double in_sites = 0;
  for (const auto& [offset, site] : census->sites) {
    const Estimate lost = add_up(site.lost);
    in_sites += lost.value + 2 * lost.margin();
  }
  // Workers that were forked before we came share what their parent lost.
  const bool has_parent_in_tree = status.is_unchanged_fork && newest_images(snapshot).contains(status.parent);
  if (snapshot.is_attached && !has_parent_in_tree)
    figures.lost_before_attaching = std::max(census->lost - in_sites, 0.0);
  if (figures.is_examined()) weigh_losses(*census);
  const std::vector<ProcessStatus> forks = forks_of(index, snapshot, tree);
  Copies copies = forks.empty() ? Copies{} : measure_copies(index, snapshot, census->samples, forks);
  const double end_of_youth = std::lerp(std::max(status.started, snapshot.started), now(), 0.25);
  const std::lock_guard holding(setting.records);
  save(setting.recording, subject, *census, copies, end_of_youth);
}

}  // namespace allocswap::census
