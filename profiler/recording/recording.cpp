#include "profiler/recording/recording.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <random>

#include "profiler/recording/pages.h"
#include "support/clock.h"
#include "support/error.h"

namespace allocswap {
namespace {

using recording::kNamePrefix;

template <size_t Size>
void store_text(std::array<char, Size>& field, std::string_view text) {
  text.copy(field.data(), Size - 1);
}

TimelinePoint higher_of(const TimelinePoint& earlier, const TimelinePoint& later) {
  return {earlier.seconds, std::max(earlier.live_bytes, later.live_bytes),
          std::max(earlier.resident_bytes, later.resident_bytes)};
}

// Moments are kept closer together towards the end. The fullest of the last seconds is always kept, since the
// program may be freeing all that it has on its way out.
ptrdiff_t least_missed(const std::vector<MemorySample>& moments) {
  const double end = moments.back().seconds;
  const auto recent = std::partition_point(moments.begin(), moments.end(), [&](const MemorySample& moment) {
    return moment.seconds < end - kLongestExit;
  });
  auto fullest = recent;
  for (auto moment = recent; moment != moments.end(); ++moment) {
    if (moment->in_use() >= fullest->in_use()) fullest = moment;
  }
  std::pair<double, ptrdiff_t> least{INFINITY, 1};
  for (auto moment = moments.begin() + 1; moment + 1 < moments.end(); ++moment) {
    const double gap = (moment[1].seconds - moment[-1].seconds) / (1.3 * end - moment->seconds);
    if (moment != fullest) least = std::min(least, {gap, moment - moments.begin()});
  }
  return least.second;
}

// A memfd counts against the limit on file size, and the mapping against that on address space.
size_t within_limits(size_t capacity) {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0) capacity = std::min<size_t>(capacity, limit.rlim_cur);
  if (getrlimit(RLIMIT_AS, &limit) == 0) capacity = std::min<size_t>(capacity, limit.rlim_cur / 8);
  return capacity & -processor::page_size();
}

}  // namespace

void Recording::Unmap::operator()(std::byte* start) const { munmap(start, size); }

bool Recording::map(size_t size, int protection) {
  void* start = mmap(nullptr, size, protection, MAP_SHARED | MAP_NORESERVE, file_.get(), 0);
  if (start == MAP_FAILED) return false;
  madvise(start, size, MADV_DONTDUMP);
  mapping_ = {static_cast<std::byte*>(start), Unmap{size}};
  return true;
}

// A lock of fcntl's belongs to a process, even where several share the descriptor.
bool Recording::lock(int command, short kind) const {
  struct flock whole {};
  whole.l_type = kind;
  return TEMP_FAILURE_RETRY(fcntl(file_.get(), command, &whole)) == 0;
}

void Recording::Unlock::operator()(const Recording* recording) const { recording->lock(F_SETLK, F_UNLCK); }

std::unique_ptr<const Recording, Recording::Unlock> Recording::try_to_exclude_readers() const {
  return {lock(F_SETLK, F_WRLCK) ? this : nullptr, {}};
}

// Only the launcher has an address to give out, and it does not read while it moves records.
Snapshot Recording::read(Detail detail) const {
  const std::unique_ptr<const Recording, Unlock> reading(
      address_.empty() && lock(F_SETLKW, F_RDLCK) ? this : nullptr);
  return read_snapshot(bytes(), detail);
}

void Recording::give_back(std::span<const std::byte> chunk) const {
  const off_t offset = chunk.data() - mapping_.get();
  if (fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, std::ssize(chunk)) != 0)
    std::fill_n(mapping_.get() + offset, chunk.size(), std::byte{});
  recording::vacate(header(), offset, chunk.size());
}

recording::Notes& Recording::notes() const {
  return *reinterpret_cast<recording::Notes*>(mapping_.get() + recording::kNotesOffset);
}

Recording::Recording(recording::Mode mode, std::string_view command, std::string_view spec, size_t capacity)
    : started_(now()) {
  capacity = within_limits(capacity);
  if (capacity < 2 * recording::kFirstChunk)
    fail("cannot record under this file size limit; raise ulimit -f");
  std::random_device entropy;
  const uint64_t seed = uint64_t{entropy()} << 32 | entropy();
  file_ = adopt(memfd_create(cat(kNamePrefix, seed).c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file_ || fchmod(file_.get(), 0600) != 0 || ftruncate(file_.get(), static_cast<off_t>(capacity)) != 0 ||
      fcntl(file_.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0 ||
      !map(capacity, PROT_READ | PROT_WRITE)) {
    fail_with_errno("cannot create the shared memory for recording");
  }
  // /proc may belong to another pid namespace, so ask it for our number.
  address_ = cat("/proc/", read_link("/proc/self"), "/fd/", file_.get(), " ", kNamePrefix, seed);

  header().mode = mode;
  header().seed = seed;
  header().reserved = recording::kFirstChunk;
  header().magic = recording::kMagic;
  notes().started.set(started_);
  store_text(notes().command, command);
  store_text(notes().spec, spec);
}

std::optional<Recording> Recording::in_file(Descriptor file) {
  Recording found;
  found.file_ = std::move(file);
  struct stat status {};
  // Without the seal, its owner could shrink it under us.
  const int seals = fcntl(found.file_.get(), F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(found.file_.get(), &status) != 0 ||
      !found.map(status.st_size, PROT_READ))
    return std::nullopt;
  return found;
}

std::optional<Recording> Recording::of_launcher(int pid) {
  const std::string folder = cat("/proc/", pid, "/fd/");
  for (const std::string& number : list_directory(folder)) {
    if (!read_link(folder + number).starts_with(cat("/memfd:", kNamePrefix))) continue;
    if (auto found = in_file(open_file(folder + number, O_RDONLY))) return found;
  }
  return std::nullopt;
}

void Recording::translate_pids(const std::map<int, int>& outer_pids) const {
  for (const Snapshot::Image& image : read(Detail::kProcesses).images) {
    auto& process = record_at<recording::Process>(image.offset);
    if (const auto found = outer_pids.find(process.pid); found != outer_pids.end())
      process.outer_pid.set(found->second);
  }
}

void Recording::add_point(const Snapshot& snapshot, const std::set<size_t>& running, double resident_bytes) {
  double live_bytes = 0;
  for (const size_t index : running) {
    live_bytes += snapshot.processes[index].live.value;
    record_at<recording::Process>(snapshot.images[index].offset).last_seen.set(now());
  }
  add_to_timeline(live_bytes, resident_bytes);
}

std::vector<Recording::SiteBytes> Recording::read_sites(const std::set<size_t>& running,
                                                        const ResidentSites& resident) const {
  std::vector<SiteBytes> sites;
  for (const auto& [process, offset] : read(Detail::kSitePlaces).site_places) {
    auto& site = record_at<recording::Site>(offset);
    double bytes = running.contains(process) ? site.live.value.get() : 0;
    if (site.mapping_owner != 0) {
      const auto found = resident.mapped.find({process, site.mapping_owner});
      bytes = found != resident.mapped.end() ? found->second.bytes : 0;
      if (bytes > 0) site.mapping_traits = found->second.traits;
    } else if (const auto unwritten = resident.unwritten.find(offset);
               unwritten != resident.unwritten.end()) {
      bytes -= unwritten->second;
    }
    sites.push_back({offset, bytes, site.bytes.value.get()});
  }
  return sites;
}

void Recording::add_moment(MemorySample moment, const std::vector<SiteBytes>& sites) {
  moment.seconds = now() - started_;
  auto slot = static_cast<uint8_t>(moments_.size());
  if (moments_.size() == kMostMoments) {
    const ptrdiff_t dropped = least_missed(moments_);
    slot = slots_[dropped];
    moments_.erase(moments_.begin() + dropped);
    slots_.erase(slots_.begin() + dropped);
  }
  moments_.push_back(moment);
  slots_.push_back(slot);
  // Most do not change, and a write would take the line from the program's cache.
  const auto note = [](float& cell, double amount) {
    const float rounded = amount >= 1 && amount < 1e18 ? static_cast<float>(amount) : 0;
    if (cell != rounded) cell = rounded;
  };
  for (const auto& [offset, resident, allocated] : sites) {
    auto& site = record_at<recording::Site>(offset);
    note(site.history[slot], resident);
    note(site.allocated[slot], allocated);
  }
  std::copy(moments_.begin(), moments_.end(), notes().moments.begin());
  std::copy(slots_.begin(), slots_.end(), notes().slots.begin());
  notes().moment_count.set(moments_.size());
}

void Recording::note_largest_file(const LargestFile& file) const {
  notes().largest_file = {};
  store_text(notes().largest_file, file.path);
  notes().traits_of_largest_file.set(file.traits);
}

uint32_t Recording::number_of_holder(const std::string& name) {
  const size_t index = std::find(holders_.begin(), holders_.end(), name) - holders_.begin();
  if (index == notes().holders.size()) return 0;
  if (index == holders_.size()) {
    store_text(notes().holders[index], holders_.emplace_back(name));
    notes().holder_count.set(holders_.size());
  }
  return index + 1;
}

void Recording::add_to_timeline(double live_bytes, double resident_bytes) {
  const TimelinePoint point{now() - started_, live_bytes, resident_bytes};
  size_t first_changed = timeline_.size();
  if (!timeline_.empty() && point.seconds < timeline_.back().seconds + spacing_) {
    timeline_.back() = higher_of(timeline_.back(), point);
    --first_changed;
  } else {
    timeline_.push_back(point);
  }
  if (timeline_.size() == recording::Notes::kPoints) {
    for (size_t index = 0; index < timeline_.size() / 2; ++index) {
      timeline_[index] = higher_of(timeline_[2 * index], timeline_[2 * index + 1]);
    }
    timeline_.resize(timeline_.size() / 2);
    spacing_ = point.seconds / static_cast<double>(timeline_.size());
    first_changed = 0;
  }
  for (size_t index = first_changed; index < timeline_.size(); ++index) {
    recording::Notes::Point& shared = notes().timeline[index];
    shared.seconds.set(timeline_[index].seconds);
    shared.live_bytes.set(timeline_[index].live_bytes);
    shared.resident_bytes.set(timeline_[index].resident_bytes);
  }
  notes().points.set(timeline_.size());
}

}  // namespace allocswap
