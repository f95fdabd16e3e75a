#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "profiler/recording/snapshot.h"
#include "support/file.h"

namespace allocswap {

// The launcher's side of the shared mapping. It is a sealed memfd: it has no name to leave behind,
// needs no room on a disk, and only its owner can open it.
class Recording {
 public:
  Recording(recording::Mode mode, std::string_view command, std::string_view spec,
            size_t capacity = recording::kMostBytes);
  // These two are for reading.
  static std::optional<Recording> in_file(Descriptor file);
  static std::optional<Recording> of_launcher(int pid);

  // The value for recording::kVariable.
  [[nodiscard]] const std::string& address() const { return address_; }
  [[nodiscard]] std::span<std::byte> bytes() const { return {mapping_.get(), mapping_.get_deleter().size}; }
  // False if a stray write of the program has hit the header.
  [[nodiscard]] bool is_intact() const { return header().magic == recording::kMagic; }
  [[nodiscard]] Snapshot read(Detail detail) const;
  [[nodiscard]] recording::Header& header() const {
    return *reinterpret_cast<recording::Header*>(mapping_.get());
  }
  [[nodiscard]] int descriptor() const { return file_.get(); }
  // As a process's list of mappings has it.
  [[nodiscard]] std::string name() const { return cat(recording::kNamePrefix, header().seed); }
  // From the numbers that processes have in their own pid namespace, to ours.
  void translate_pids(const std::map<int, int>& outer_pids) const;
  // Notes that the processes with these indexes are still alive, and what they hold.
  void add_point(const Snapshot& snapshot, const std::set<size_t>& running, double resident_bytes);
  struct Mapped {
    double bytes = 0;     // Resident.
    uint32_t traits = 0;  // MappingTraits.
  };
  // By the index of a process and a Range::owner in it.
  using MappedSites = std::map<std::pair<size_t, uint32_t>, Mapped>;
  struct ResidentSites {
    MappedSites mapped;
    std::map<size_t, double> unwritten;  // Live bytes, by the offset of a site.
  };
  struct SiteBytes {
    size_t offset;
    double resident, allocated;
  };
  [[nodiscard]] std::vector<SiteBytes> read_sites(const std::set<size_t>& running,
                                                  const ResidentSites& resident) const;
  // Adds the moment, and each site's bytes to its history. Another moment gives way if there is no room.
  void add_moment(MemorySample moment, const std::vector<SiteBytes>& sites);
  void note_largest_file(const LargestFile& file) const;
  void note_memory_limit(double bytes) const { notes().memory_limit.set(bytes); }
  // For Site::holder. 0 if there is no room for another.
  uint32_t number_of_holder(const std::string& name);
  // `offset` is from a snapshot.
  template <typename Record>
  [[nodiscard]] Record& record_at(size_t offset) const {
    return *reinterpret_cast<Record*>(mapping_.get() + offset);
  }

  struct Unlock {
    void operator()(const Recording* recording) const;
  };
  // While it lives, no other process reads. It is null if one is reading now.
  [[nodiscard]] std::unique_ptr<const Recording, Unlock> try_to_exclude_readers() const;
  // Frees the memory of a chunk that nobody writes to any more, and lets another process take it.
  void give_back(std::span<const std::byte> chunk) const;

 private:
  struct Unmap {
    size_t size;
    void operator()(std::byte* start) const;
  };

  Recording() = default;
  // Keeps at most Notes::kPoints, evenly spread, by merging neighbours as the run grows.
  void add_to_timeline(double live_bytes, double resident_bytes);
  bool map(size_t size, int protection);
  bool lock(int command, short kind) const;
  [[nodiscard]] recording::Notes& notes() const;

  Descriptor file_;
  std::unique_ptr<std::byte, Unmap> mapping_{nullptr, Unmap{0}};
  std::string address_;
  double started_ = 0;
  double spacing_ = 0;
  std::vector<TimelinePoint> timeline_;
  std::vector<MemorySample> moments_;
  std::vector<uint8_t> slots_;
  Strings holders_;
};

}  // namespace allocswap
