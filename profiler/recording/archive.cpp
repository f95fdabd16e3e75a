#include "profiler/recording/archive.h"

#include <cstring>

#include "profiler/recording/heap_estimate.h"
#include "profiler/recording/pages.h"

namespace allocswap {
namespace {

using recording::Counters;
using recording::Frame;
using recording::Module;
using recording::Process;
using recording::Site;

template <typename T>
void add_cells(recording::Cell<T>& sum, const recording::Cell<T>& more) {
  sum.add(more.get());
}

void add_cells(recording::Sum& sum, const recording::Sum& more) {
  add_cells(sum.value, more.value);
  add_cells(sum.variance, more.variance);
}

template <typename T, size_t Size>
void add_cells(std::array<T, Size>& sums, const std::array<T, Size>& more) {
  for (size_t index = 0; index < Size; ++index) add_cells(sums[index], more[index]);
}

template <size_t Size>
std::string text_in(const std::array<char, Size>& field) {
  return {field.data(), strnlen(field.data(), Size)};
}

void add_process(Process& sum, const Process& process, const recording::ProcessHeap& heap) {
  sum.summed.count.add(1);
  sum.threads.set(std::max(sum.threads.get(), process.threads.get()));
  sum.summed.live.value.add(heap.live.bytes);
  sum.summed.live.variance.add(heap.live.variance);
  sum.summed.peak.value.add(heap.peak.bytes);
  sum.summed.peak.variance.add(heap.peak.variance);
  sum.summed.largest_peak.set(std::max(sum.summed.largest_peak.get(), heap.peak.bytes));
  sum.census.outcome = std::max(sum.census.outcome, process.census.outcome);
  sum.census.seconds = std::max(sum.census.seconds, process.census.seconds);
  sum.census.possibly_lost += process.census.possibly_lost;
}

// The sum's process has the epoch 0, and was last seen at the time 0.
void add_figures(Site& sum, const Site& site, const Process& process) {
  add_cells(sum.samples, site.samples);
  for (const auto figure : {&Site::allocations, &Site::bytes, &Site::live, &Site::temporary, &Site::lost})
    add_cells(sum.*figure, site.*figure);
  add_cells(sum.peak, site.at_peak(process.peak_epoch));
  for (const auto figure :
       {&Site::live_blocks, &Site::foreign_frees, &Site::small_growths, &Site::timed_blocks,
        &Site::log_lifetime, &Site::timed_live_blocks, &Site::births})
    add_cells(sum.*figure, site.*figure);
  sum.births.add(-site.timed_live_blocks.get() * process.last_seen.get());
  sum.most_live.set(std::max(sum.most_live.get(), site.most_live.get()));
  // Only processes that live at one time have copies at one time.
  sum.census = {sum.census.examined + site.census.examined, sum.census.lost_lately + site.census.lost_lately,
                0, std::max(sum.census.copied, site.census.copied)};
  sum.holder = std::max(sum.holder, site.holder);
  sum.mapping_traits |= site.mapping_traits;
  for (const auto history : {&Site::history, &Site::allocated})
    std::transform((site.*history).begin(), (site.*history).end(), (sum.*history).begin(),
                   (sum.*history).begin(), std::plus<>());
}

}  // namespace

bool Archive::is_due() const {
  const recording::Header& header = recording_.header();
  return header.reserved > kBytesKeptApart && header.last_process != processes_seen_ &&
         recording_.is_intact();
}

// A running process's memory is explained by the mappings of those that it was forked from, so they stay too.
std::map<uint32_t, Archive::Image> Archive::find_images(const std::vector<ChunkView>& chunks,
                                                        const HasEnded& has_ended) const {
  std::map<uint32_t, Image> images;
  for (auto first = chunks.begin(), end = first; first != chunks.end(); first = end) {
    end = std::find_if(first, chunks.end(),
                       [&](const ChunkView& chunk) { return chunk.process != first->process; });
    if (settled_.contains(first->process)) continue;
    visit_records(*first, false, [&](recording::Kind kind, std::span<const std::byte> bytes) {
      if (const auto* record = record_as<Process>(kind, bytes))
        images[first->process] = {record, {first, end}};
      return false;
    });
  }
  std::set<std::pair<uint64_t, int>> numbers_in_later_use;
  for (auto image = images.rbegin(); image != images.rend(); ++image) {
    auto& [record, its_chunks, must_stay] = image->second;
    const bool is_replaced = record->pid_namespace != 0 &&
                             !numbers_in_later_use.emplace(record->pid_namespace, record->pid).second;
    must_stay = must_stay || !(is_replaced || has_ended(record->pid, record->pid_namespace));
    if (const auto parent = images.find(record->forked_from); must_stay && parent != images.end())
      parent->second.must_stay = true;
  }
  return images;
}

void Archive::fold_in_ended(const HasEnded& has_ended) {
  const auto writing = recording_.try_to_exclude_readers();
  if (!writing) return;
  processes_seen_ = recording_.header().last_process;
  // A process may take one more chunk between our list and its end, so those that have ended are listed
  // again.
  std::set<uint32_t> ended;
  const std::vector<ChunkView> earlier = list_chunks(recording_.bytes());
  for (const auto& [id, image] : find_images(earlier, has_ended)) {
    if (!image.must_stay) ended.insert(id);
  }
  if (ended.empty()) return;
  const std::vector<ChunkView> chunks = list_chunks(recording_.bytes());
  for (const auto& [id, image] : find_images(chunks, [](int, uint64_t) { return true; })) {
    if (!ended.contains(id)) continue;
    size_t size = 0;
    for (const ChunkView& chunk : image.chunks) size += chunk.bytes.size();
    if (bytes_kept_apart_ < kBytesKeptApart) {
      bytes_kept_apart_ += size;
      settled_.insert(id);
    } else if (fold_in(image)) {
      for (const ChunkView& chunk : image.chunks) recording_.give_back(chunk.bytes);
    }
  }
}

bool Archive::fold_in(const Image& image) {
  Total* const total = total_for(*image.record);
  if (total == nullptr) return false;
  ModuleIds ids;
  int64_t unsettled = 0;
  const auto add_record = [&](recording::Kind kind, std::span<const std::byte> bytes) {
    if (const auto* counters = record_as<Counters>(kind, bytes)) {
      unsettled = static_cast<int64_t>(unsettled + static_cast<uint64_t>(counters->unsettled.get()));
      add_cells(total->counters->frees, counters->frees);
      add_cells(total->counters->bytes, counters->bytes);
      add_cells(total->counters->allocations, counters->allocations);
    } else if (const auto* module = record_as<Module>(kind, bytes)) {
      const auto path = items_after<char>(*module, module->path_size, bytes.size());
      if (!path) return false;
      ids[module->id] = keep_module(*total, *module, {path->data(), path->size()});
    } else if (const auto* line = record_as<recording::Line>(kind, bytes)) {
      keep_line(*total, *line, bytes.subspan(sizeof *line));
    } else if (const auto* site = record_as<Site>(kind, bytes)) {
      const auto frames = items_after<Frame>(*site, site->depth, bytes.size());
      if (!frames || frames->size() > recording::kMaxFrames) return false;
      add_site(*total, *image.record, *site, *frames, ids);
    }
    return true;
  };
  for (const ChunkView& chunk : image.chunks) {
    if (!visit_records(chunk, true, add_record)) ++recording_.header().damaged_records;
  }
  add_process(*total->process, *image.record,
              heap_of(*image.record, recording_.header().mode, static_cast<double>(unsettled)));
  return true;
}

Archive::Total* Archive::total_for(const Process& process) {
  Total& total = totals_[{text_in(process.program), text_in(process.allocator), process.forked != 0}];
  if (total.id == 0) settled_.insert(total.id = ++recording_.header().last_process);
  if (total.process == nullptr && (total.process = append<Process>(total)) != nullptr) {
    total.process->program = process.program;
    total.process->allocator = process.allocator;
    total.process->forked = process.forked;
    total.process->huge_pages_disabled = process.huge_pages_disabled;
  }
  if (total.process != nullptr && total.counters == nullptr) total.counters = append<Counters>(total);
  return total.counters != nullptr ? &total : nullptr;
}

// 0 if there is no room.
uint32_t Archive::keep_module(Total& total, const Module& module, std::string_view path) {
  uint32_t& id = total.modules[std::string(module.build_id.begin(), module.build_id.end()).append(path)];
  Module* const kept = id == 0 ? append<Module>(total, std::as_bytes(std::span(path))) : nullptr;
  if (kept == nullptr) return id;
  kept->seen_at = module.seen_at;
  kept->build_id = module.build_id;
  kept->build_id_size = module.build_id_size;
  kept->path_size = path.size();
  return kept->id = id = total.modules.size();
}

void Archive::keep_line(Total& total, const recording::Line& line, std::span<const std::byte> letters) {
  auto* const kept = lines_.insert(line.frame).second ? append<recording::Line>(total, letters) : nullptr;
  if (kept != nullptr)
    std::tie(kept->frame, kept->number, kept->function, kept->file) =
        std::tie(line.frame, line.number, line.function, line.file);
}

// The addresses of generated code mean nothing in another process.
void Archive::add_site(Total& total, const Process& process, const Site& site, std::span<const Frame> frames,
                       const ModuleIds& ids) {
  std::pair<bool, std::vector<Frame>> key{site.mapping_owner != 0, {frames.begin(), frames.end()}};
  for (Frame& frame : key.second) {
    const auto id = ids.find(frame >> recording::kFrameOffsetBits);
    if ((frame & recording::kInterpreted) != 0) continue;
    frame = (frame & recording::kGenerated) != 0 ? recording::kGenerated
            : id != ids.end()                    ? recording::make_frame(id->second, frame)
                                                 : recording::kCutFrame;
  }
  auto found = total.sites.find(key);
  if (found == total.sites.end()) {
    Site* const added = append<Site>(total, std::as_bytes(std::span(key.second)));
    if (added == nullptr) return void(recording_.header().lost_samples += site.samples.get());
    added->depth = frames.size();
    added->mapping_owner = site.mapping_owner;
    found = total.sites.emplace(std::move(key), added).first;
  }
  add_figures(*found->second, site, process);
}

// No reader can see a record before it is filled in, so it is shown at once.
template <typename T>
T* Archive::append(Total& total, std::span<const std::byte> extra) {
  const size_t size = (sizeof(T) + extra.size() + recording::kCacheLine - 1) & -recording::kCacheLine;
  if (total.used + size > total.chunk_size) {
    const size_t wanted = processor::whole_pages(
        std::max(sizeof(recording::Chunk) + size, processor::kSmallestPage << std::min(total.chunks, 6U)));
    const size_t offset = take_pages(recording_.header(), wanted, recording_.bytes().size());
    if (offset == 0) return nullptr;
    total.chunk = reinterpret_cast<recording::Chunk*>(&recording_.bytes()[offset]);
    total.chunk->begin(total.chunk_size = wanted, total.id, total.chunks++);
    total.used = sizeof(recording::Chunk);
  }
  auto* const record = reinterpret_cast<T*>(reinterpret_cast<std::byte*>(total.chunk) + total.used);
  record->kind = T::kKind;
  record->size = size;
  std::copy(extra.begin(), extra.end(), reinterpret_cast<std::byte*>(record + 1));
  total.chunk->show(total.used += size, T::kKind);
  return record;
}

}  // namespace allocswap
