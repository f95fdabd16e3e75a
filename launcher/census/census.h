// Reads a running process from outside, and tells what is lost, what is held and by whom, and what is free.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "launcher/census/global_names.h"
#include "launcher/census/marking.h"
#include "launcher/census/subject.h"

namespace allocswap::census {

// Bytes, by the name of the root that reaches them.
using Holders = std::map<std::string, double>;

struct Census {
  struct Site {
    std::vector<SampledBlock> lost;
    double examined = 0, pinned = 0;
    std::string holder;  // Empty if unknown.
  };

  CensusOfProcess figures = {};  // Where it is not examined, nothing is lost.
  // Resident bytes of glibc's heaps. The first two are within `live`.
  double lost = 0, possibly_lost = 0, live = 0, walked = 0, unwalked = 0;
  double own_share = 1;  // Of those pages, which forked processes may share.
  Holders holders = {};  // Only for a process that is not being recorded.
  std::vector<SampledBlock> samples = {};
  absl::flat_hash_map<uint32_t, Site> sites = {};
  bool wants_second_pass = false;  // It found unreached blocks that the last pass had not.
};

// For one process. A block is lost only if two passes agree.
class Examiner {
 public:
  // Seconds, for a pointer that is on its way to arrive.
  static constexpr double kBetweenPasses = 0.1;

  // Empty if the process has ended or called exec, or the pass was called off.
  std::optional<Census> pass(const Subject& subject, GlobalNames& names);

 private:
  std::optional<Census> read(const Subject& subject, GlobalNames& names, ProcessMemory& memory);

  std::vector<Structure> unreached_;
  double next_pass_ = 0;
};

// The last step of a pass. `census` has its outcome and its samples.
void tally(Census& census, const Graph& graph, ProcessMemory& memory, const Subject& subject,
           GlobalNames& names);

}  // namespace allocswap::census
