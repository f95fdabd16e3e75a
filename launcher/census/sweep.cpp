// Reads each root and each block once, and keeps the pointers that it finds.
#include <fcntl.h>

#include <bit>

#include <absl/strings/str_format.h>

#include "launcher/census/glibc_heap.h"
#include "launcher/census/graph.h"
#include "support/quantity.h"

namespace allocswap::census {
namespace {

using Stretch = ProcessMemory::Stretch;

constexpr uint64_t kEndOfSegment = 0;

struct Root {
  uint64_t start, end;
  Regions::Kind kind;
  const Mapping* mapping;
  std::string_view file;
};

// glibc keeps a stack for the next thread. Its record is at the top, starts with its own address on x86, and
// has the thread's number until that ends.
bool is_stack_of_ended_thread(ProcessMemory& memory, uint64_t top, const Threads& threads) {
  bool has_record = false;
  for (uint64_t at = top - processor::kSmallestPage; at < top; at += sizeof(uint64_t)) {
    const uint64_t word = memory.word_at(at);
    has_record = has_record || (word == at && memory.word_at(at + 2 * sizeof(uint64_t)) == at);
    if (word >> 32 == 0 && contains(threads.ids, static_cast<pid_t>(word))) return false;
  }
  return has_record;
}

uint64_t start_of_use(ProcessMemory& memory, const Piece& stack, const Subject& subject,
                      const Threads& threads) {
  uint64_t lowest = stack.end;
  for (const uint64_t pointer : threads.stack_pointers) {
    if (pointer >= stack.start) lowest = std::min(lowest, pointer & -sizeof(uint64_t));
  }
  if (lowest < stack.end) return lowest;
  return subject.was_launched && is_stack_of_ended_thread(memory, stack.end, threads)
             ? stack.end - processor::kSmallestPage
             : stack.start;
}

class Sweep {
 public:
  Sweep(Graph& graph, ProcessMemory& memory, const Subject& subject, const std::vector<Mapping>& map,
        const Threads* threads)
      : graph_(graph), memory_(memory), subject_(subject), reads_pointers_(threads != nullptr) {
    visit_pieces(
        memory, subject, map, [&](const Piece& piece, const Mapping& mapping, std::string_view file) {
          const bool is_written =
              mapping.anonymous + mapping.swapped > 0 || (mapping.is_shared && mapping.is_writable);
          if (!is_written || is_recording(mapping)) return;
          const bool is_stack = piece.kind == Regions::kStacks && threads != nullptr;
          const uint64_t start = is_stack ? start_of_use(memory, piece, subject, *threads) : piece.start;
          // What lies below is stale, unless a coroutine runs on a local array. A check at the exit must find
          // every block.
          if (start > piece.start && subject.leaving_thread() == 0)
            roots_.push_back({piece.start, start, Regions::kUnknown, &mapping, file});
          roots_.push_back({start, piece.end, piece.kind, &mapping, file});
        });
    if (threads == nullptr || roots_.empty()) return;
    address_bits_ = std::bit_ceil(roots_.back().end) - 1;
    scan(threads->registers, 0, [&](uint64_t, uint64_t pointer) { mark(pointer, kThread); });
    scan(read_words_in_kernel(subject.pid), 0, [&](uint64_t, uint64_t pointer) { mark(pointer, kKernel); });
  }

  void run(const std::vector<SampledBlock>& samples) {
    auto sample = samples.begin();
    graph_.segments.for_each([&](uint32_t index, uint64_t start, uint64_t end) {
      while (sample != samples.end() && sample->address < start) ++sample;
      if (!memory_.is_gone() && (subject_.is_called_off == nullptr || !*subject_.is_called_off))
        read_segment(index, start, end, sample != samples.end() && sample->address < end);
      add_pointer(kEndOfSegment);
    });
    settle_pointers();
  }

 private:
  void read_segment(uint32_t index, uint64_t start, uint64_t end, bool is_sample) {
    Segments::Kind& kind = graph_.segments.kinds[index];
    if (kind == Segments::kTables) return;
    if (kind == Segments::kGap) return read_roots(start, end);
    // One that was taken since the walk may be the only way to older blocks.
    if (kind != Segments::kBlock && (!reads_pointers_ || is_still_free(memory_, start, end))) return;
    if (kind == Segments::kBlock && !is_sample && looks_cached(memory_, graph_.segments, start, end)) {
      kind = Segments::kCached;
      if (subject_.lists_every_block) return;
    }
    // A program may use all that it was given, which is up to a quarter more than it asked for.
    if (skips_other_heap() && graph_.segments.kinds[index + 1] == Segments::kGap) {
      const uint64_t slack = end + ((end - start) / 4 & -sizeof(uint64_t));
      end = graph_.segments.find(slack).index == index + 1 ? slack : graph_.segments.start_of(index + 2);
    }
    if (reads_pointers_)
      read_words(start, end, nullptr, [&](uint64_t, uint64_t pointer) { add_pointer(pointer); });
  }

  // They are looked up in batches, so that the processor waits for many places in memory at once.
  void add_pointer(uint64_t pointer) {
    pending_[pending_count_++] = pointer;
    if (pending_count_ == pending_.size()) settle_pointers();
  }

  void settle_pointers() {
    const auto pointers = std::span(pending_).first(std::exchange(pending_count_, 0));
    for (const uint64_t pointer : pointers) {
      if (pointer != kEndOfSegment) graph_.segments.prefetch(pointer);
    }
    for (const uint64_t pointer : pointers) {
      if (pointer == kEndOfSegment) {
        graph_.pointers.end_segment();
      } else if (const std::optional<uint32_t> target = target_of(pointer)) {
        graph_.pointers.add(*target);
      }
    }
  }

  [[nodiscard]] bool skips_other_heap() const {
    return subject_.lists_every_block && !subject_.owners.is_glibc;
  }

  void read_roots(uint64_t start, uint64_t end) {
    while (next_root_ < roots_.size() && roots_[next_root_].end <= start) ++next_root_;
    for (size_t index = next_root_; index < roots_.size() && roots_[index].start < end; ++index)
      read_root(roots_[index], std::max(start, roots_[index].start), std::min(end, roots_[index].end));
  }

  void read_root(const Root& root, uint64_t start, uint64_t end) {
    const bool is_glibcs = root.kind == Regions::kMainHeap || root.kind == Regions::kThreadHeaps;
    if (is_glibcs) graph_.unwalked += memory_.resident_bytes(start, end);
    if (!reads_pointers_ || (root.kind == Regions::kAllocatorsRanges && skips_other_heap())) return;
    if (root.mapping->is_too_sparse_to_read()) return void(graph_.unread += root.mapping->anonymous);
    const bool is_libcs = root.kind == Regions::kStatic && base_name(root.file).starts_with("libc.so");
    // The ends of libc's buffers are the starts of other blocks on another allocator, so it names no holder
    // there.
    if (root.kind == Regions::kStatic && (!is_libcs || subject_.owners.is_glibc) &&
        !recording::is_own_library(root.file)) {
      // The main arena points to headers, and each of those is also the last word of the block before it.
      return read_words(start, end, root.mapping, [&](uint64_t address, uint64_t pointer) {
        const std::optional<uint32_t> target = target_of(pointer);
        if (!target || !gives_way(graph_.marks[*target], kFirstGlobal)) return;
        if (is_libcs && graph_.segments.find(pointer + kSizeWord).is_start) return;
        // Where the heap lies low, a plain number may seem to point deep into a large block. That keeps it,
        // but names no holder.
        constexpr uint64_t kLongestHeader = 256;
        if (pointer - graph_.segments.start_of(*target) > kLongestHeader) return mark(pointer, kOtherHeap);
        graph_.marks[*target] = global_at({address, root.file});
      });
    }
    // On another allocator, memory that nobody was seen to map may be its heap.
    const bool is_programs = root.kind == Regions::kProgramsMappings || root.mapping->is_shared ||
                             (root.kind == Regions::kOtherAnonymous && subject_.owners.is_glibc);
    const Mark holder = root.kind == Regions::kStacks ? kThread : is_programs ? kOwnMapping : kOtherHeap;
    read_words(start, end, root.mapping, [&](uint64_t, uint64_t pointer) { mark(pointer, holder); });
  }

  // Each word is a holder of its own, until there are so many that neighbours must share one.
  uint16_t global_at(const Graph::Global& word) {
    constexpr size_t kMostGlobals = UINT16_MAX - kFirstGlobal;
    std::vector<Graph::Global>& globals = graph_.globals;
    if (globals.size() < kMostGlobals / 2 ||
        (globals.size() < kMostGlobals && word.address - globals.back().address > 16 * kKiB)) {
      globals.push_back(word);
    } else {
      globals.back().last_address = word.address;
    }
    return kFirstGlobal + globals.size() - 1;
  }

  void mark(uint64_t pointer, uint16_t holder) {
    const std::optional<uint32_t> target = target_of(pointer);
    if (target && gives_way(graph_.marks[*target], holder)) graph_.marks[*target] = holder;
  }

  // A pointer to a chunk's size is one past the block before.
  [[nodiscard]] std::optional<uint32_t> target_of(uint64_t pointer) const {
    const auto [target, is_start] = graph_.segments.find(pointer);
    if (is_start && subject_.owners.is_glibc && pointer % (2 * kSizeWord) == kSizeWord) return std::nullopt;
    return target;
  }

  // Gives `found` the address and the value of each word that may be a pointer. Its highest bits may be a
  // tag.
  template <typename Found>
  void scan(std::span<const uint64_t> words, uint64_t address, Found found) {
    for (const uint64_t& word : words) {
      if (graph_.segments.may_hold(word & address_bits_))
        found(address + (&word - words.data()) * sizeof word, word & address_bits_);
    }
  }

  // `mapping` is null for a block.
  template <typename Found>
  void read_words(uint64_t start, uint64_t end, const Mapping* mapping, Found found) {
    const bool is_shared = mapping != nullptr && mapping->is_shared;
    if (is_shared) memory_.forget();
    for (uint64_t at = start, next = 0; at < end && !memory_.is_gone(); at = next) {
      const Stretch& stretch = memory_.around(at, mapping != nullptr ? mapping->end : end + kMiB, is_shared);
      next = std::min(stretch.end, end);
      if (stretch.kind == Stretch::kRead) {
        scan({stretch.words + (at - stretch.start) / sizeof at, (next - at) / sizeof at}, at, found);
      } else if (stretch.kind == Stretch::kSwapped) {
        graph_.unread += static_cast<double>(next - at);
      } else if (is_shared && mapping->is_shared_memory()) {
        read_behind(*mapping, at, next, found);
      }
    }
  }

  // Shared memory that the process has not touched may have contents all the same. They are in its file.
  template <typename Found>
  void read_behind(const Mapping& mapping, uint64_t start, uint64_t end, Found found) {
    if (std::exchange(opened_, &mapping) != &mapping) {
      file_ = open_file(absl::StrFormat("/proc/%d/map_files/%x-%x", subject_.pid, mapping.start, mapping.end),
                        O_RDONLY);
      if (!file_ && mapping.name.starts_with("/dev/shm/"))
        file_ = open_file(cat("/proc/", subject_.pid, "/root", mapping.name), O_RDONLY | O_NONBLOCK);
    }
    if (!file_ || mapping.swapped > 0) return void(graph_.unread += static_cast<double>(end - start));
    const auto offset = static_cast<off_t>(mapping.file_offset + start - mapping.start);
    const off_t data = lseek(file_.get(), offset, SEEK_DATA);
    if (data < 0 || data >= offset + static_cast<off_t>(end - start)) return;
    std::vector<uint64_t> words((end - start) / sizeof(uint64_t));
    if (pread(file_.get(), words.data(), end - start, offset) > 0) scan(words, start, found);
  }

  Graph& graph_;
  ProcessMemory& memory_;
  const Subject& subject_;
  bool reads_pointers_;
  std::vector<Root> roots_;
  size_t next_root_ = 0;
  uint64_t address_bits_ = 0;
  std::array<uint64_t, 128> pending_{};
  size_t pending_count_ = 0;
  const Mapping* opened_ = nullptr;
  Descriptor file_;
};

}  // namespace

void sweep(Graph& graph, ProcessMemory& memory, const Subject& subject, const std::vector<Mapping>& map,
           const std::vector<SampledBlock>& samples, const Threads* threads) {
  memory.forget();
  Sweep(graph, memory, subject, map, threads).run(samples);
}

}  // namespace allocswap::census
