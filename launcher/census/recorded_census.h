// The censuses of one recorded process, and what they leave in the recording.
#pragma once

#include <mutex>

#include "launcher/census/census.h"
#include "launcher/system/process_tree.h"

namespace allocswap::census {

class RecordedCensus {
 public:
  // What every process's census shares.
  struct Setting {
    Recording& recording;
    GlobalNames names;
    std::mutex records = {};  // Nothing moves records while it is held.
    std::atomic<bool> is_called_off = false;
  };

  // `snapshot` has ranges, and `index` is the process's in it.
  void take(Setting& setting, size_t index, const Snapshot& snapshot, const std::vector<ProcessStatus>& tree);

 private:
  struct SiteRecord {
    std::vector<SampledBlock> lost;
    size_t came_back = 0;
  };

  void weigh_losses(Census& census);

  Examiner examiner_;
  absl::flat_hash_map<uint32_t, SiteRecord> sites_;
};

}  // namespace allocswap::census
