// What is known of a process before its memory is read.
#pragma once

#include <atomic>

#include "launcher/memory/recorded_process.h"

namespace allocswap::census {

struct Subject {
  pid_t pid;  // Of a thread that is alive.
  Owners owners;
  // The rest is for a process that is being recorded.
  const Snapshot::Image* image = nullptr;
  bool was_launched = false;       // So its own mappings are known.
  bool lists_every_block = false;  // Its samples are all its blocks.
  const std::atomic<bool>* is_called_off = nullptr;

  [[nodiscard]] pid_t leaving_thread() const { return image != nullptr ? image->leaving_thread : 0; }
};

}  // namespace allocswap::census
