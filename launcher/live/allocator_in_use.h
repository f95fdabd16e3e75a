// Which allocator serves a running process, worked out as the loader did, from its files and its environment.
#pragma once

#include "launcher/backend/description.h"
#include "launcher/system/loaded_files.h"

namespace allocswap {

struct AllocatorInUse {
  enum Route { kStock, kSwap, kPreload, kLinked, kBuiltIn, kStatic };

  Route route = kStock;
  const Description* description = &unknown_backend();
  std::string path, title;
  bool is_outdated = false;  // Its file has been replaced since.
  // The allocator's own variables, as "NAME=VALUE". Empty if the process has overwritten its environment.
  std::optional<Strings> settings;
  Strings idle_preloads;        // Allocators in LD_PRELOAD that do not serve.
  Strings unreadable_preloads;  // Any of them may be the true allocator.
  bool has_page_helper = false;
};

// `files` are the process's, and not empty.
AllocatorInUse find_allocator_in_use(pid_t pid, const std::vector<LoadedFile>& files);

}  // namespace allocswap
