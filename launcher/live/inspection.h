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

struct Inspection {
  std::string command;
  std::vector<InspectedProcess> processes;  // The root comes first.
  Regions regions;
  std::string huge_page_mode;

  // The one with the most anonymous memory, of those that we can see.
  [[nodiscard]] const InspectedProcess& largest() const;
};

// Fails if it can see into none of them.
Inspection inspect_tree(pid_t root);

}  // namespace allocswap
