#include "launcher/census/graph.h"

#include "launcher/census/glibc_heap.h"
#include "launcher/system/process_tree.h"
#include "support/quantity.h"

namespace allocswap::census {
namespace {

// With room to grow meanwhile.
double bytes_to_read(const std::vector<Mapping>& map) {
  double bytes = 0;
  for (const Mapping& mapping : map) bytes += mapping.anonymous;
  return 2 * bytes + 64.0 * kMiB;
}

// jemalloc's tables lie in aligned blocks. Each starts with its size, and says where its unused end is.
void find_jemallocs_tables(ProcessMemory& memory, uint64_t start, uint64_t end, const AddSegment& add) {
  constexpr uint64_t kHugePage = 2 * kMiB;
  for (uint64_t at = (start + kHugePage - 1) & -kHugePage; at < end; at += kHugePage) {
    struct {
      uint64_t size, next, flags, unused_start, unused_size;
    } header{};
    memory.copy(at, &header, sizeof header);
    if (header.size % kHugePage == 0 && header.size <= end - at && header.unused_start > at &&
        header.unused_start + header.unused_size == at + header.size)
      add(at, at + header.size, Segments::kTables);
  }
}

// Puts the samples, and the recorder's table, where a walk leaves room for them.
class Merger {
 public:
  Merger(Segments& segments, const std::vector<SampledBlock>& samples, std::vector<Piece> tables)
      : segments_(segments), samples_(samples), tables_(std::move(tables)) {}

  void add(uint64_t start, uint64_t end, Segments::Kind kind) {
    for (; next_sample_ < samples_.size() && samples_[next_sample_].address < start; ++next_sample_) {
      const SampledBlock& block = samples_[next_sample_];
      const uint64_t block_end = block.address + ((std::max<uint64_t>(block.size, 1) + 7) & -8);
      add_tables_before(block.address);
      if (block_end <= start && block.address % sizeof(uint64_t) == 0)
        segments_.add(block.address, block_end, Segments::kBlock);
    }
    add_tables_before(start);
    segments_.add(start, end, kind);
  }

 private:
  void add_tables_before(uint64_t address) {
    for (; next_table_ < tables_.size() && tables_[next_table_].start < address; ++next_table_) {
      if (const Piece& table = tables_[next_table_]; table.end <= address)
        segments_.add(table.start, table.end, Segments::kTables);
    }
  }

  Segments& segments_;
  const std::vector<SampledBlock>& samples_;
  std::vector<Piece> tables_;
  size_t next_sample_ = 0, next_table_ = 0;
};

}  // namespace

// A segment takes 5 bytes here and up to 4 in a queue, and a pointer up to 5.
Graph::Graph(const std::vector<Mapping>& map, size_t samples, double room)
    : segments(static_cast<size_t>(
          std::min(bytes_to_read(map) / 32 + 2 * static_cast<double>(samples), room / 18))),
      pointers(static_cast<size_t>(std::min(bytes_to_read(map) / 2, room / 2))) {}

void find_segments(Graph& graph, ProcessMemory& memory, const Subject& subject,
                   const std::vector<Mapping>& map, const std::vector<SampledBlock>& samples) {
  // The kernel cuts a mapping wherever its advice differs.
  std::vector<Piece> runs;
  visit_pieces(memory, subject, map, [&](Piece piece, const Mapping& mapping, std::string_view) {
    if (piece.kind == Regions::kThreadHeaps || piece.kind == Regions::kAllocatorsRanges)
      piece.kind = Regions::kOtherAnonymous;
    if (!mapping.is_accessible || mapping.is_too_sparse_to_read() ||
        (piece.kind != Regions::kMainHeap && piece.kind != Regions::kOtherAnonymous))
      return;
    if (runs.empty() || runs.back().end != piece.start || runs.back().kind != piece.kind)
      runs.push_back(piece);
    runs.back().end = piece.end;
  });
  Merger merger(graph.segments, samples,
                subject.image != nullptr ? find_table_of_samples(memory, subject.image->table_address)
                                         : std::vector<Piece>());
  const AddSegment add = std::bind_front(&Merger::add, &merger);
  const uint64_t heap_start = read_process_status(subject.pid).value_or(ProcessStatus{}).heap_start;
  for (const Piece& run : runs) {
    if (!subject.owners.is_glibc) {
      find_jemallocs_tables(memory, run.start, run.end, add);
    } else if (run.kind == Regions::kMainHeap) {
      walk_main_heap(memory, std::max(run.start, heap_start), run.end, add);
    } else {
      walk_mapped_heaps(memory, run.start, run.end, add);
    }
  }
  add(UINT64_MAX, 0, Segments::kGap);  // For the samples that are left.
  graph.marks.assign(graph.segments.size(), kUnreached);
}

}  // namespace allocswap::census
