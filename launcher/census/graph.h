// A process's blocks, the pointers between them, and the roots that point to them. It keeps no contents.
#pragma once

#include "launcher/census/pointers.h"
#include "launcher/census/subject.h"
#include "launcher/census/threads.h"

namespace allocswap::census {

// What reaches a segment. A root takes it from any that is lower in this list, but no global from another.
enum Mark : uint16_t {
  kUnreached,
  kSeen,  // These four are stages in sorting the unreached.
  kLost,
  kPossiblyLost,
  kUnconfirmed,
  kOtherHeap,  // Part of the heap whose blocks we do not know. The pointer may be stale.
  kKernel,
  kOwnMapping,
  kThread,
  kFirstGlobal  // And on, by Graph::globals.
};

inline bool gives_way(uint16_t mark, uint16_t to) { return mark < std::min<uint16_t>(to, kFirstGlobal); }

struct Graph {
  struct Global {
    uint64_t address;
    std::string_view file;

    uint64_t last_address = 0;  // If it stands for several words.
  };

  // It throws NoRoom rather than take over `room` bytes.
  Graph(const std::vector<Mapping>& map, size_t samples, double room);

  Segments segments;
  Pointers pointers;
  std::vector<uint16_t> marks;
  std::vector<Global> globals;
  double unread = 0;    // Bytes that may hold pointers.
  double unwalked = 0;  // Resident bytes of glibc's heaps whose chunks are unknown.
};

// Calls `visit` with each piece of each mapping, and the file whose static data it may be.
template <typename Visit>
void visit_pieces(ProcessMemory& memory, const Subject& subject, const std::vector<Mapping>& map,
                  Visit visit) {
  for (const Mapping nothing, *below = &nothing; const Mapping& mapping : map) {
    for (const Piece& piece : pieces_of(memory, subject.pid, mapping, *below, subject.owners))
      visit(piece, mapping, std::string_view(mapping.is_file() ? mapping.name : below->name));
    below = &mapping;
  }
}

// The first step: where the blocks are.
void find_segments(Graph& graph, ProcessMemory& memory, const Subject& subject,
                   const std::vector<Mapping>& map, const std::vector<SampledBlock>& samples);
// The second: one reading of all memory, in order of address. It marks what the roots point to. `map` must
// outlive the graph. Without `threads`, it only tells which blocks look cached.
void sweep(Graph& graph, ProcessMemory& memory, const Subject& subject, const std::vector<Mapping>& map,
           const std::vector<SampledBlock>& samples, const Threads* threads);

}  // namespace allocswap::census
