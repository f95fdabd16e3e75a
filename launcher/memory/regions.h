// The one reading of where a tree's resident memory is. It only reads /proc.
#pragma once

#include <array>
#include <functional>

#include "launcher/system/memory_map.h"
#include "launcher/system/process_tree.h"
#include "profiler/recording/recording.h"

namespace allocswap {

// Resident bytes. Pages that processes share are divided among them, but for those of files.
struct Regions {
  enum Kind {
    kMainHeap,
    kThreadHeaps,  // glibc's, of up to 64 MiB each.
    kOtherAnonymous,
    kStacks,
    kStatic,
    kShared,
    kFiles,
    kUnknown,  // Of a process that hides its mappings.
    kProfiler,
    // Only a recording tells these from other anonymous memory.
    kAllocatorsRanges,
    kProgramsMappings,
    kKinds
  };

  std::array<double, kKinds> bytes{};
  Recording::MappedSites mapped;  // The program's mappings, by their sites.
  int thread_heaps = 0;
  bool asks_for_huge_pages = false;
  // In these, shared pages count in full.
  double anonymous = 0, huge = 0;
  double recording =
      0;  // Of kProfiler. The rest of that is what stays out of forks, which may be the program's.
  double heap_resident = 0, heap_size = 0;

  [[nodiscard]] double resident() const;
  [[nodiscard]] double in_heaps() const {
    return bytes[kMainHeap] + bytes[kThreadHeaps] + bytes[kAllocatorsRanges];
  }
};

// Addresses with one owner, which is that of a Range in the recorded process with that index.
struct Piece {
  uint64_t start, end;
  uint32_t owner = recording::Range::kNobody;
  size_t process = 0;
  Regions::Kind kind = Regions::kOtherAnonymous;
};

// What is known of a process beyond /proc.
struct Owners {
  bool is_glibc = true;
  std::function<void(std::vector<Piece>& pieces)> claim = {};  // Cuts up those that have no owner yet.
};

bool is_recording(const Mapping& mapping);
// The kernel joins mappings that lie side by side, so one may have several owners. `below` is the one before.
std::vector<Piece> pieces_of(ProcessMemory& memory, pid_t pid, const Mapping& mapping, const Mapping& below,
                             const Owners& owners);

class ResidentMemory {
 public:
  // Walks their page tables, which takes about 5 ms for each GiB of small pages.
  explicit ResidentMemory(const std::vector<ProcessStatus>& processes);

  // The index is one of `processes`.
  [[nodiscard]] bool is_recorded(size_t index) const;
  [[nodiscard]] const std::vector<Mapping>& map_of(size_t index) const { return maps_[index].second; }
  [[nodiscard]] Regions regions_of(size_t index, const Owners& owners) const;

  // Of each file, the most that one process has. A share would shrink with every stranger that maps it.
  [[nodiscard]] double file_bytes() const;
  [[nodiscard]] LargestFile largest_file() const;

 private:
  std::vector<std::pair<pid_t, std::vector<Mapping>>> maps_;
  std::map<std::string, double> files_;
};

}  // namespace allocswap
