// Says of each block what reaches it, or that it is lost.
#pragma once

#include "launcher/census/graph.h"

namespace allocswap::census {

// Each block goes to the nearest root of the highest kind that reaches it.
void mark_from_roots(Graph& graph);

// An unreached block, with all that only it leads to. Nobody can write to one that is truly lost, so it is
// the same in every pass. One that a torn reading made is not.
struct Structure {
  uint64_t head, bytes;
  bool operator<(const Structure& other) const {
    return std::pair(head, bytes) < std::pair(other.head, other.bytes);
  }
};

// Marks each unreached block as lost, possibly lost or unconfirmed, and returns their structures, in order.
// `earlier` are those of the last pass, or null where nothing can have moved.
std::vector<Structure> sort_out_unreached(Graph& graph, const std::vector<Structure>* earlier,
                                          const std::vector<SampledBlock>& samples, size_t unread_registers);

}  // namespace allocswap::census
