// What the launcher learns by reading a process's memory. It keeps them in the recording.
#pragma once

#include <array>
#include <cstdint>

namespace allocswap {

struct CensusOfProcess {
  enum Outcome : uint32_t {
    kNotTaken,
    kRefused,           // The process hides its memory from us.
    kNoRoom,            // For our own tables.
    kHidesPointers,     // Its runtime tags, packs or compiles them in.
    kSharesWithKernel,  // A device or a queue of the kernel's may hold the only pointer.
    kPartlyUnread,      // Some pages could not be read without bringing them in.
    kExamined,
    kExaminedAtExit
  };
  static constexpr std::array kNames{"not-taken",          "refused",       "no-room",  "hides-pointers",
                                     "shares-with-kernel", "partly-unread", "examined", "examined-at-exit"};

  Outcome outcome = kNotTaken;
  double seconds = 0;  // Into the run.
  double possibly_lost = 0, lost_before_attaching = 0, unread = 0;
  double free = 0, returnable = 0;  // Resident bytes of a glibc heap.

  [[nodiscard]] bool is_examined() const { return outcome >= kExamined; }
};

// Each of its numbers, with its name in JSON.
template <typename Census, typename Visitor>
void visit_census(Census& census, Visitor visit) {
  visit("seconds", census.seconds);
  visit("possibly_lost_bytes", census.possibly_lost);
  visit("lost_before_attaching_bytes", census.lost_before_attaching);
  visit("unread_bytes", census.unread);
  visit("free_bytes", census.free);
  visit("returnable_bytes", census.returnable);
}

// In bytes.
struct CensusOfSite {
  double examined = 0;     // What it had live then.
  double lost_lately = 0;  // Of what it had lost, the part from after the process's youth.
  double pinned = 0;       // Free memory that shares pages with its blocks.
  double copied = 0;       // By forked processes that wrote to it.
};

template <typename Census>
auto amounts_of(Census& census) {
  return std::array{&census.examined, &census.lost_lately, &census.pinned, &census.copied};
}

// Of a mapping or a mapped file, as bits.
enum MappingTrait : uint32_t { kIsShared = 1, kIsLocked = 2, kIsInMemoryOnly = 4 };

}  // namespace allocswap
