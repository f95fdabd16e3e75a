#include "profiler/recording/snapshot.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <numeric>

#include <absl/container/flat_hash_map.h>
#include <utf8proc.h>

#include "profiler/recording/chunks.h"
#include "profiler/recording/heap_estimate.h"
#include "support/error.h"

namespace allocswap {
namespace {

template <typename Array>
void add_each(Array& sums, const Array& more) {
  std::transform(sums.begin(), sums.end(), more.begin(), sums.begin(), std::plus<>());
}

template <size_t Size>
std::string text_of(const std::array<char, Size>& field) {
  return {field.data(), strnlen(field.data(), Size)};
}

std::string as_utf8(std::span<const char> letters, size_t width) {
  if (width == 0 || width > sizeof(int32_t)) return {letters.begin(), letters.end()};
  std::string text;
  for (; letters.size() >= width; letters = letters.subspan(width)) {
    int32_t point = 0;
    std::memcpy(&point, letters.data(), width);
    std::array<uint8_t, 4> encoded{};
    text.append(encoded.begin(), encoded.begin() + utf8proc_encode_char(point, encoded.data()));
  }
  return text;
}

using recording::sane;

Estimate sane(const recording::Sum& sum) {
  const double value = sane(sum.value.get());
  return {value, value > 0 ? sane(sum.variance.get()) : 0};
}

double amount_in(double number) { return number > 0 && number < 1e18 ? number : 0; }

class SnapshotReader {
 public:
  SnapshotReader(const std::byte* mapping, Snapshot& snapshot, Detail detail)
      : mapping_(mapping), snapshot_(snapshot), detail_(detail) {}

  void read_notes(const recording::Notes& notes) {
    snapshot_.command = text_of(notes.command);
    snapshot_.spec = text_of(notes.spec);
    snapshot_.largest_file = {text_of(notes.largest_file), notes.traits_of_largest_file.get()};
    snapshot_.memory_limit = amount_in(notes.memory_limit.get());
    for (size_t index = 0; index < std::min<size_t>(notes.holder_count.get(), notes.holders.size()); ++index)
      snapshot_.holders.push_back(text_of(notes.holders[index]));
    snapshot_.started = sane(notes.started.get());
    const size_t points = std::min<size_t>(notes.points.get(), notes.timeline.size());
    for (const auto& point : std::span(notes.timeline).first(points)) {
      snapshot_.timeline.push_back(
          {sane(point.seconds.get()), sane(point.live_bytes.get()), sane(point.resident_bytes.get())});
    }
    for (size_t index = 0; index < std::min<size_t>(notes.moment_count.get(), kMostMoments); ++index) {
      MemorySample moment = notes.moments[index];
      visit_numbers(moment, [](double& number) { number = amount_in(number); });
      if (!snapshot_.moments.empty() && moment.seconds <= snapshot_.moments.back().seconds) continue;
      snapshot_.moments.push_back(moment);
      slots_.push_back(notes.slots[index] % kMostMoments);
    }
  }

  void finish() {
    for (const auto& [id, known] : processes_) {
      ProcessSummary& process = snapshot_.processes[known.index];
      // Below 0 in a child that has freed what it inherited.
      const double given = static_cast<double>(known.record->heap.given) + known.unsettled;
      snapshot_.images[known.index].given_bytes = sane(given) - sane(-given);
      const auto [live, peak] = heap_of(*known.record, snapshot_.mode, known.unsettled);
      process.live = {live.bytes, live.variance};
      process.peak = {peak.bytes, peak.variance};
    }
  }

  void read_chunk(const ChunkView& chunk) {
    const auto read = [&](recording::Kind kind, auto bytes) {
      return read_record(kind, bytes, chunk.process);
    };
    if (!visit_records(chunk, detail_ >= Detail::kSitePlaces, read)) ++snapshot_.losses.damaged_records;
  }

 private:
  struct Known {
    size_t index;
    uint64_t peak_epoch;
    const recording::Process* record;
    double unsettled = 0;
    absl::flat_hash_map<uint32_t, uint32_t> modules = {};  // From its own ids to those of the snapshot.
  };

  bool read_record(recording::Kind kind, std::span<const std::byte> bytes, uint32_t process) {
    if (const auto* record = record_as<recording::Process>(kind, bytes))
      return read_process(*record, process);
    const auto owner = processes_.find(process);
    if (owner == processes_.end()) return false;
    if (const auto* record = record_as<recording::Module>(kind, bytes))
      return read_module(*record, bytes.size(), owner->second, process);
    if (const auto* record = record_as<recording::Counters>(kind, bytes))
      return read_counters(*record, owner->second);
    if (const auto* record = record_as<recording::Mappings>(kind, bytes))
      return detail_ == Detail::kProcesses || read_ranges(*record, bytes.size(), owner->second);
    if (const auto* record = record_as<recording::Line>(kind, bytes))
      return detail_ != Detail::kSites || read_line(*record, bytes);
    const auto* site = record_as<recording::Site>(kind, bytes);
    if (site != nullptr && detail_ == Detail::kSitePlaces)
      snapshot_.site_places.push_back({owner->second.index, offset_of(*site)});
    return site != nullptr && (detail_ != Detail::kSites || read_site(*site, bytes.size(), owner->second));
  }

  [[nodiscard]] size_t offset_of(const recording::Record& record) const {
    return reinterpret_cast<const std::byte*>(&record) - mapping_;
  }

  // The table may be in the middle of a move, which shows a range twice.
  bool read_ranges(const recording::Mappings& record, size_t size, const Known& owner) {
    const size_t count = record.count.get();
    if (count > (size - sizeof record) / sizeof(recording::Range)) return false;
    Snapshot::Image& image = snapshot_.images[owner.index];
    image.misses_allocator |= record.misses_allocator != 0;
    image.ranges.clear();
    for (size_t index = count; index-- > 0;) {
      const recording::Range range = reinterpret_cast<const recording::Range*>(&record + 1)[index];
      if (range.start < range.end && (image.ranges.empty() || range.start >= image.ranges.back().end))
        image.ranges.push_back(range);
    }
    return true;
  }

  [[nodiscard]] std::vector<float> in_order(const std::array<float, kMostMoments>& by_slot) const {
    if (by_slot == std::array<float, kMostMoments>{}) return {};
    std::vector<float> history;
    history.reserve(slots_.size());
    for (const uint8_t slot : slots_) history.push_back(static_cast<float>(amount_in(by_slot[slot])));
    return history;
  }

  bool read_process(const recording::Process& record, uint32_t id) {
    const auto parent = processes_.find(record.forked_from);
    snapshot_.images.push_back({offset_of(record),
                                parent != processes_.end() ? parent->second.index : SIZE_MAX,
                                sane(static_cast<double>(record.inherited_bytes))});
    Snapshot::Image& image = snapshot_.images.back();
    // Its parent was summed before it first allocated, and the ranges that it inherited are gone.
    image.misses_allocator = record.forked_from != 0 && parent == processes_.end();
    image.has_generated_code = record.has_generated_code.get() != 0;
    image.id = id;
    image.own_address = record.own_address;
    image.table_address = record.table_address & -sizeof(uint64_t);
    image.leaving_thread = record.leaving_thread;
    image.leaving_stack = record.leaving_stack;
    processes_[id] = {snapshot_.processes.size(), record.peak_epoch.load(), &record};
    snapshot_.processes.push_back({.pid = record.outer_pid.get() != 0 ? record.outer_pid.get() : record.pid,
                                   .parent_pid = record.parent_pid,
                                   .forked = record.forked != 0,
                                   .huge_pages_disabled = record.huge_pages_disabled != 0,
                                   .program = text_of(record.program),
                                   .allocator = text_of(record.allocator),
                                   .threads = record.threads.get(),
                                   .counts = {},
                                   .count = std::max<uint64_t>(record.summed.count.get(), 1),
                                   .largest_peak = sane(record.summed.largest_peak.get()),
                                   .census = record.census});
    CensusOfProcess& census = snapshot_.processes.back().census;
    if (census.outcome >= CensusOfProcess::kNames.size()) census = {};
    visit_census(census, [](const char*, double& number) { number = amount_in(number); });
    return true;
  }

  bool read_module(const recording::Module& record, size_t size, Known& owner, uint64_t process) {
    const size_t path_size = record.path_size;
    const size_t id_size = record.build_id_size;
    if (path_size > size - sizeof record || id_size > record.build_id.size()) return false;
    const std::string build_id =
        hexadecimal({reinterpret_cast<const char*>(record.build_id.data()), id_size});
    // A forked child may be in another folder by now, so its parent knew a relative path better.
    if (const auto parent = processes_.find(owner.record->forked_from); parent != processes_.end()) {
      const auto same = parent->second.modules.find(record.id);
      const ModuleFile* known =
          same != parent->second.modules.end() ? &snapshot_.modules[same->second - 1] : nullptr;
      if (known != nullptr && known->seen_at == record.seen_at && known->build_id == build_id &&
          !build_id.empty())
        return owner.modules.insert({record.id, uint32_t{same->second}}), true;
    }
    snapshot_.modules.push_back({{reinterpret_cast<const char*>(&record + 1), path_size},
                                 build_id,
                                 record.seen_at,
                                 snapshot_.processes[owner.index].pid,
                                 process << 32 | record.id});
    owner.modules[record.id] = snapshot_.modules.size();
    return true;
  }

  bool read_line(const recording::Line& record, std::span<const std::byte> bytes) {
    const recording::Line::Text function = record.function, file = record.file;
    const auto letters = items_after<char>(record, function.size + file.size, bytes.size());
    if (!letters) return false;
    if (const auto [line, is_new] = snapshot_.lines.try_emplace(record.frame); is_new)
      line->second = {as_utf8(letters->first(function.size), function.width),
                      as_utf8(letters->last(file.size), file.width), std::max(record.number, 0)};
    return true;
  }

  bool read_counters(const recording::Counters& record, Known& owner) {
    owner.unsettled += static_cast<double>(record.unsettled.get());
    Counts& counts = snapshot_.processes[owner.index].counts;
    for (size_t function = 0; function < counts.calls.size(); ++function) {
      counts.bytes[function] += record.bytes[function].get();
      for (size_t size = 0; size < counts.sizes.size(); ++size) {
        const uint64_t calls = record.allocations[function][size].get();
        counts.calls[function] += calls;
        counts.sizes[size] += calls;
      }
    }
    for (size_t function = 0; function < counts.free_calls.size(); ++function) {
      counts.free_calls[function] += record.frees[function].get();
    }
    return true;
  }

  bool read_site(const recording::Site& record, size_t size, const Known& owner) {
    const auto own_frames = items_after<recording::Frame>(record, record.depth, size);
    if (!own_frames || own_frames->size() > recording::kMaxFrames) return false;
    std::vector frames(own_frames->begin(), own_frames->end());
    for (recording::Frame& frame : frames) {
      if ((frame & (recording::kGenerated | recording::kInterpreted)) != 0) continue;
      const auto module = owner.modules.find(frame >> recording::kFrameOffsetBits);
      frame =
          module != owner.modules.end() ? recording::make_frame(module->second, frame) : recording::kCutFrame;
    }
    SiteFigures figures{
        .samples = static_cast<double>(record.samples.get()),
        .allocations = sane(record.allocations),
        .bytes = sane(record.bytes),
        .peak = sane(record.at_peak(owner.peak_epoch)),
        .leaked = sane(record.live),
        .temporary = sane(record.temporary),
        .lost = sane(record.lost),
        .leaked_blocks = sane(record.live_blocks.get()),
        .foreign_frees = sane(record.foreign_frees.get()),
        .small_growths = sane(record.small_growths.get()),
        .timed_blocks = sane(record.timed_blocks.get()),
        .log_lifetime = sane(record.log_lifetime.get()),
        .timed_live_blocks = sane(record.timed_live_blocks.get()),
        .live_seconds =
            sane(record.timed_live_blocks.get() * owner.record->last_seen.get() - record.births.get()),
        .most_live = sane(record.most_live.get()),
        .census = record.census,
        .mapping_traits = record.mapping_traits,
        .history = in_order(record.history),
        .allocated = in_order(record.allocated),
    };
    for (double* amount : amounts_of(figures.census)) *amount = amount_in(*amount);
    const uint32_t holder = record.holder;
    snapshot_.sites.push_back({owner.index, std::move(frames), std::move(figures), record.mapping_owner,
                               holder < snapshot_.holders.size() ? holder : 0});
    return true;
  }

  const std::byte* mapping_;
  Snapshot& snapshot_;
  Detail detail_;
  std::map<uint32_t, Known> processes_;
  std::vector<uint8_t> slots_;
};

}  // namespace

SiteFigures& SiteFigures::operator+=(const SiteFigures& other) {
  samples += other.samples;
  allocations += other.allocations;
  bytes += other.bytes;
  peak += other.peak;
  leaked += other.leaked;
  temporary += other.temporary;
  leaked_blocks += other.leaked_blocks;
  foreign_frees += other.foreign_frees;
  small_growths += other.small_growths;
  timed_blocks += other.timed_blocks;
  log_lifetime += other.log_lifetime;
  timed_live_blocks += other.timed_live_blocks;
  live_seconds += other.live_seconds;
  lost += other.lost;
  resident += other.resident;
  referenced += other.referenced;
  most_live = std::max(most_live, other.most_live);
  const auto sums = amounts_of(census);
  for (size_t index = 0; index < sums.size(); ++index) *sums[index] += *amounts_of(other.census)[index];
  mapping_traits |= other.mapping_traits;
  for (const auto list : {&SiteFigures::history, &SiteFigures::allocated}) {
    std::vector<float>& sum = this->*list;
    sum.resize(std::max(sum.size(), (other.*list).size()));
    std::transform((other.*list).begin(), (other.*list).end(), sum.begin(), sum.begin(), std::plus<>());
  }
  return *this;
}

void SiteFigures::keep_lost_within_live() {
  if (lost.value <= leaked.value) return;
  const double share = leaked.value / lost.value;
  lost = {leaked.value, lost.variance * share};
  census.lost_lately *= share;
  census.examined *= share;
}

Counts& Counts::operator+=(const Counts& other) {
  add_each(calls, other.calls);
  add_each(bytes, other.bytes);
  add_each(free_calls, other.free_calls);
  add_each(sizes, other.sizes);
  return *this;
}

uint64_t Counts::allocations() const { return std::reduce(calls.begin(), calls.end()); }
uint64_t Counts::frees() const { return std::reduce(free_calls.begin(), free_calls.end()); }
uint64_t Counts::allocated_bytes() const { return std::reduce(bytes.begin(), bytes.end()); }

Counts total_counts(const std::vector<ProcessSummary>& processes) {
  Counts total;
  for (const ProcessSummary& process : processes) total += process.counts;
  return total;
}

std::map<int, size_t> newest_images(const Snapshot& snapshot) {
  std::map<int, size_t> newest;
  for (size_t index = 0; index < snapshot.processes.size(); ++index)
    newest[snapshot.processes[index].pid] = index;
  return newest;
}

Snapshot read_snapshot(std::span<const std::byte> mapping, Detail detail) {
  const auto* header = reinterpret_cast<const recording::Header*>(mapping.data());
  if (mapping.size() < recording::kFirstChunk || header->magic != recording::kMagic) {
    fail(
        "the recording is damaged, or another version of allocswap made it; use the version that started it");
  }
  Snapshot snapshot;
  snapshot.mode = std::min(header->mode, recording::Mode::kExact);
  snapshot.is_attached = header->attached != 0;
  snapshot.checks_leaks = header->checks_leaks != 0;
  snapshot.unknown_interpreter = text_of(header->unknown_interpreter);
  snapshot.losses = {header->lost_processes, header->lost_threads, header->lost_samples,
                     header->damaged_records, header->sandboxed};
  snapshot.binding = {header->bound_calls, header->inlined_calls, header->private_code_pages};
  for (const recording::LeftOut& entry : header->left_out) {
    const auto kind = std::bit_cast<uint32_t>(entry.kind);
    if (entry.runs > 0 && kind < ObstacleKinds::kNames.size())
      snapshot.left_out.push_back(
          {text_of(entry.program), static_cast<ObstacleKinds::Kind>(kind), entry.runs});
  }

  SnapshotReader reader(mapping.data(), snapshot, detail);
  reader.read_notes(*reinterpret_cast<const recording::Notes*>(mapping.data() + recording::kNotesOffset));
  for (const ChunkView& chunk : list_chunks(mapping)) reader.read_chunk(chunk);
  reader.finish();
  return snapshot;
}

}  // namespace allocswap
