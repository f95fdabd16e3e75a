// The shared mapping that programs write and the launcher reads: all that the two know of each other.
//
// A Header, then chunks. A process takes a chunk, and appends records to it. Nothing moves, and only the
// launcher gives chunks back, once their process has ended. Any process of the tree can scribble here, so
// writers keep their pointers and locks elsewhere, and the reader checks every size.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "processor/processor.h"
#include "profiler/recording/census_figures.h"
#include "profiler/recording/memory_sample.h"
#include "profiler/recording/obstacle_kind.h"

namespace allocswap::recording {

// Holds "PATH NAME": where to open the mapping, and the name that the file must have.
inline constexpr const char* kVariable = "ALLOCSWAP_RECORDING";
inline constexpr std::string_view kNamePrefix = "allocswap-recording-";
// The start of the file name of every library that we inject.
inline constexpr const char* kOwnLibraryPrefix = "liballocswap-";
constexpr bool is_own_library(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  return path.starts_with(kOwnLibraryPrefix);
}
inline constexpr uint64_t kMagic = 0x3643'4552'5057'5341;  // "ASWPREC6"; the digit is the version.
inline constexpr uint32_t kChunkMagic = 0x4b4e4843;
inline constexpr size_t kCacheLine = 64;
inline constexpr size_t kMaxFrames = 128;
inline constexpr size_t kMostBytes = size_t{1} << 30;

// A word with one writer at a time and readers that take no lock. They see some recent value.
template <typename T>
class Cell {
 public:
  [[nodiscard]] T get() const { return value_.load(std::memory_order_relaxed); }
  void set(T value) { value_.store(value, std::memory_order_relaxed); }
  void add(T amount) {
    if constexpr (std::is_same_v<T, uint64_t>) {
      processor::add_unshared(value_, amount);
    } else {
      set(get() + amount);
    }
  }

 private:
  std::atomic<T> value_{};
};

enum class Mode : uint32_t { kCount, kSample, kExact };

enum AllocatingFunction : uint8_t {
  kMalloc,
  kCalloc,
  kRealloc,
  kPosixMemalign,
  kAlignedAlloc,
  kMemalign,
  kValloc,
  kPvalloc,
  kReallocarray,
  kNew,
  kNewArray,
  kPymalloc,
  kAllocatingFunctions
};
inline constexpr std::array<const char*, kAllocatingFunctions> kAllocatingNames{
    "malloc",  "calloc",       "realloc", "posix_memalign", "aligned_alloc", "memalign", "valloc",
    "pvalloc", "reallocarray", "new",     "new[]",          "pymalloc"};

enum FreeingFunction : uint8_t {
  kFree,
  kReallocFree,
  kDelete,
  kDeleteArray,
  kPymallocFree,
  kFreeingFunctions
};
inline constexpr std::array<const char*, kFreeingFunctions> kFreeingNames{"free", "realloc", "delete",
                                                                          "delete[]", "pymalloc_free"};

// Class N holds sizes up to 8 << N. The last holds everything larger too.
inline constexpr size_t kSizeClasses = 28;
constexpr size_t size_class(size_t size) {
  const auto index = size <= 8 ? 0 : static_cast<size_t>(std::bit_width(size - 1)) - 3;
  return index < kSizeClasses ? index : kSizeClasses - 1;
}

// A descendant that ran without the preload. It gets its entry at exec, where no chunk can be mapped.
struct LeftOut {
  std::atomic<uint64_t> key;  // 0 while the entry is free.
  std::atomic<uint32_t> runs;
  ObstacleKinds::Kind kind;
  std::array<char, 112> program;  // The end of its path.
};

struct Header {
  uint64_t magic;
  Mode mode;
  uint32_t attached;  // Its processes were running before it began.
  uint64_t seed;
  uint64_t sample_interval;        // In bytes, or 0 for one that adapts.
  std::atomic<uint64_t> reserved;  // No page beyond this has been taken yet.
  std::atomic<uint32_t> last_process;
  std::atomic<uint32_t> lost_processes;  // Found no room, and went unrecorded.
  std::atomic<uint32_t> lost_threads;
  std::atomic<uint64_t> lost_samples;
  std::atomic<uint32_t> damaged_records;  // Among those that were given back.
  std::atomic<bool> has_vacancies;
  std::atomic<uint64_t> bound_calls, inlined_calls, private_code_pages;  // By +direct.
  // Where `attached`: a robust futex, so the kernel clears its thread id if that thread dies.
  std::atomic<uint32_t> watcher;
  std::atomic<bool> needs_libunwind;  // Some process has met a frame that the fast unwinder cannot follow.
  std::atomic<uint32_t> sandboxed;    // Processes whose own filter forbids a call that the recorder needs.
  uint32_t checks_leaks;
  uint32_t keeps_interpreter_frames;
  std::array<char, 32> unknown_interpreter;  // Such as "Python 3.9.2".
  // While it does, the launcher keeps changing the first, and it is never 0. The second is a futex that
  // counts the processes that have come to wait for their last census.
  std::atomic<uint32_t> leak_checkers_pulse, exits;
  alignas(kCacheLine) std::atomic<uint64_t> tree_calls;  // Rough. It only widens the sampling gap.
  std::atomic<uint64_t> sampling_nanoseconds;
  alignas(kCacheLine) std::array<LeftOut, 30> left_out;
  // A bit for each smallest page that was given back.
  alignas(processor::kSmallestPage)
      std::array<std::atomic<uint64_t>, kMostBytes / processor::kSmallestPage / 64> vacant;
};

// Written by the launcher after the Header, so that `top` can show what the launcher knows.
struct Notes {
  static constexpr size_t kPoints = 512;
  struct Point {
    Cell<double> seconds, live_bytes, resident_bytes;
  };
  Cell<double> started;
  Cell<uint32_t> points;
  std::array<Point, kPoints> timeline;
  // In order of time. Each has its own slot in every site's history, so dropping one moves no history.
  Cell<uint32_t> moment_count;
  std::array<MemorySample, kMostMoments> moments;
  std::array<uint8_t, kMostMoments> slots;
  std::array<char, 256> largest_file;  // By its resident pages.
  Cell<uint32_t> traits_of_largest_file;
  Cell<double> memory_limit;  // What the tree can grow to in its control group, or 0.
  std::array<char, 512> spec;
  std::array<char, 3072> command;
  Cell<uint32_t> holder_count;
  std::array<std::array<char, 128>, 255> holders;  // Site::holder counts them from 1.
};
inline constexpr size_t kNotesOffset = sizeof(Header);
inline constexpr size_t kFirstChunk =
    (kNotesOffset + sizeof(Notes) + processor::kLargestPage - 1) & -processor::kLargestPage;

enum class Kind : uint32_t { kProcess = 1, kCounters, kModule, kSite, kMappings, kLine };

// Starts on a page. A writer that died before it set `magic` leaves pages that the reader steps over.
struct alignas(kCacheLine) Chunk {
  std::atomic<uint32_t> magic;
  uint32_t size;
  uint32_t process, sequence;
  std::atomic<uint32_t> used;             // Records below this offset are complete.
  std::atomic<uint32_t> only_sites_from;  // Lets a reader that wants no sites stop early.

  void begin(size_t bytes, uint32_t of_process, uint32_t chunks_before) {
    size = bytes, process = of_process, sequence = chunks_before;
    magic.store(kChunkMagic, std::memory_order_release);
  }
  // The newest record, which ends at `end`.
  void show(size_t end, Kind kind) {
    if (kind != Kind::kSite && kind != Kind::kLine) only_sites_from.store(end, std::memory_order_release);
    used.store(end, std::memory_order_release);
  }
};

// Records are whole cache lines, so that two threads never write to one line.
struct Record {
  Kind kind;
  uint32_t size;
};

// What a sampled process's live heap is worked out from; heap_estimate.h says how. A block has a size that
// was asked for, and one that the allocator gave.
struct HeapSums {
  std::atomic<int64_t> given;  // Of all live blocks, but for Counters::unsettled.
  struct Part {
    Cell<double> asked, given, asked_squared_by_given;
  };
  Part sampled;  // The live samples themselves.
  Part others;   // The live blocks that they stand for.
  Part recent;   // The blocks of the last few dozen samples, live or not.
  Cell<double> others_variance, others_given_squared;
};

// A weighted sum over samples, and the variance of that sum.
struct Sum {
  Cell<double> value, variance;
};

// One program image: a process gets a new record at fork and at exec.
struct Process : Record {
  static constexpr Kind kKind = Kind::kProcess;
  int32_t pid;
  int32_t parent_pid;
  Cell<int32_t> outer_pid;  // The launcher's number for it, if that is in another pid namespace.
  uint64_t pid_namespace;   // The inode of the one that `pid` is in, or 0 if unknown.
  uint32_t attached;
  uint32_t forked;
  uint32_t forked_from;     // The number in the chunks of the image that it is a copy of, or 0.
  int64_t inherited_bytes;  // What that had live at the fork, roughly.
  uint32_t huge_pages_disabled;
  std::array<char, 256> program;
  std::array<char, 256> allocator;  // The file whose malloc the program's calls reach.
  Cell<uint32_t> threads;
  Cell<uint32_t> has_generated_code;
  uint32_t sees_every_block;            // False if `heap.given` may be too low.
  Cell<double> last_seen;               // Seconds on the monotonic clock. The launcher writes it too.
  uint64_t own_address, table_address;  // In the process: this record, and its LiveTable.
  // A futex: the thread that waits for the last census. The program's frames start at `leaving_stack`.
  std::atomic<uint32_t> leaving_thread;
  uint64_t leaving_stack;
  CensusOfProcess census;  // The launcher's.
  // Where every call is recorded, `live_bytes` takes the place of `heap`. `peak_epoch` changes at each new
  // peak.
  alignas(kCacheLine) std::atomic<int64_t> live_bytes;
  alignas(kCacheLine) std::atomic<int64_t> peak_bytes;
  std::atomic<uint64_t> peak_epoch;
  Cell<double> peak_variance;
  HeapSums heap;
  // The launcher's, in a record that stands for `count` ended processes and has no pid.
  struct {
    Cell<uint64_t> count;
    Sum live, peak;
    Cell<double> largest_peak;
  } summed;
};

// Exact counts, written by one thread at a time.
struct Counters : Record {
  static constexpr Kind kKind = Kind::kCounters;
  Cell<int64_t> unsettled;  // Bytes given less bytes freed, since they were last added to HeapSums::given.
  std::array<Cell<uint64_t>, kFreeingFunctions> frees;
  std::array<Cell<uint64_t>, kAllocatingFunctions> bytes;
  std::array<std::array<Cell<uint64_t>, kSizeClasses>, kAllocatingFunctions> allocations;
};

// A loaded file. Its path follows the record. A process has one for each file that its sites name, and
// numbers them by itself.
struct Module : Record {
  static constexpr Kind kKind = Kind::kModule;
  uint32_t id;
  int64_t seen_at;  // Nanoseconds since 1970. A file with no build id must be no newer.
  uint16_t build_id_size;
  uint16_t path_size;
  std::array<uint8_t, 32> build_id;
};

// A return address: the module's id above the address within its file.
using Frame = uint64_t;
inline constexpr Frame kCutFrame = 1;                  // Stands for frames that are missing.
inline constexpr Frame kGenerated = Frame{1} << 63;    // Marks the whole address of code that is in no file.
inline constexpr Frame kInterpreted = Frame{1} << 62;  // Marks the id of a Line.
inline constexpr int kFrameOffsetBits = 40;
constexpr Frame make_frame(uint32_t module, uint64_t offset) {
  return uint64_t{module} << kFrameOffsetBits | (offset & ((uint64_t{1} << kFrameOffsetBits) - 1));
}

// A place in interpreted code. Its function's letters follow the record, and then its file's. Its id comes
// from what it says, and so is the same in every process.
struct Line : Record {
  static constexpr Kind kKind = Kind::kLine;
  struct Text {
    uint16_t size;  // In bytes.
    uint8_t width;  // Of a code point, or 0 for UTF-8.
  };
  Frame frame;
  int32_t number;
  Text function, file;
};

// The site of the blocks that one line of Python allocated, and some other may have now.
inline constexpr const char* kReusedName = "[objects that Python reused]";

// One call stack. Its frames follow the record, innermost first; none marks the overflow bucket.
struct Site : Record {
  static constexpr Kind kKind = Kind::kSite;
  uint32_t depth;
  uint32_t mapping_owner;  // For a call of mmap, its Range::owner. Only its calls and bytes are then kept.
  Cell<uint64_t> samples;
  // While this equals the process's epoch, `peak` holds the bytes live at the peak. Otherwise the
  // site has not changed since the peak, and `live` does.
  Cell<uint64_t> peak_epoch;
  Sum allocations, bytes, live, peak, temporary;
  Cell<double> live_blocks, foreign_frees, small_growths;
  Cell<double> timed_blocks, log_lifetime;  // For the geometric mean, in nanoseconds.
  Cell<double> timed_live_blocks, births;   // The same for those not yet freed. In seconds, as `last_seen`.
  Cell<double> most_live;                   // Only where every call is recorded.
  // The rest is the launcher's.
  Sum lost;
  CensusOfSite census;
  uint32_t holder, mapping_traits;
  std::array<float, kMostMoments> history;    // Live bytes, as far as they are resident.
  std::array<float, kMostMoments> allocated;  // `bytes` so far.

  [[nodiscard]] const Sum& at_peak(uint64_t epoch) const { return peak_epoch.get() >= epoch ? peak : live; }
};

// Anonymous memory, and who mapped it.
struct Range {
  static constexpr uint32_t kNobody = 0, kAllocator = 1, kPymalloc = 2, kUnnamed = 3, kFirstSite = 4;
  uint64_t start, end;
  uint32_t owner;
};

// Its ranges follow the record, from the highest down. A later record of a process replaces an earlier one.
struct alignas(Range) Mappings : Record {
  static constexpr Kind kKind = Kind::kMappings;
  Cell<uint32_t> count;
  uint32_t misses_allocator;  // There was no room for one of its ranges.
};

}  // namespace allocswap::recording
