// What /proc tells of a running tree's memory. Nothing is stopped, and nothing is written.
#pragma once

#include "launcher/live/allocator_in_use.h"
#include "launcher/memory/regions.h"
#include "launcher/system/process_tree.h"

namespace allocswap {

struct InspectedProcess {
  ProcessStatus status;
  std::string program;
  std::optional<AllocatorInUse> allocator;  // Empty if it hides its mappings from us.
  Regions regions;
  bool asks_for_huge_pages = false, has_huge_pages_off = false;
};

// Of the processes on glibc, in resident bytes. Pages that they share count once.
struct InspectedHeap {
  double live = 0, free = 0, returnable = 0;
  double walked = 0;  // With headers.
  double lost = 0, possibly_lost = 0;
  std::optional<CensusOfProcess> not_examined;  // The largest whose pointers were not.
  bool has_examined = false;
  std::vector<std::pair<std::string, double>> holders;  // Largest first.
};

struct Inspection {
  std::string command;
  std::vector<InspectedProcess> processes;  // The root comes first.
  Regions regions;
  std::string huge_page_mode;
  std::optional<InspectedHeap> heap = {};  // Empty unless nearly all the tree's heaps could be walked.

  // The one with the most anonymous memory, of those that we can see.
  [[nodiscard]] const InspectedProcess& largest() const;
};

// Fails if it can see into none of them.
Inspection inspect_tree(pid_t root);

}  // namespace allocswap
