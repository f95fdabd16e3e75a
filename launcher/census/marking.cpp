#include "launcher/census/marking.h"

#include <deque>

namespace allocswap::census {
namespace {

// Changes the mark of `first`, and of all blocks with that mark that it leads to. Returns false if it had
// another.
template <typename Visit>
bool flood(Graph& graph, uint32_t first, Mark from, Mark to, Visit visit) {
  std::vector<uint32_t> pending;
  const auto take = [&](uint32_t index) {
    if (graph.marks[index] != from || graph.segments.kinds[index] != Segments::kBlock) return;
    graph.marks[index] = to;
    pending.push_back(index);
  };
  take(first);
  const bool has_any = !pending.empty();
  while (!pending.empty()) {
    const uint32_t index = pending.back();
    pending.pop_back();
    visit(index);
    graph.pointers.visit(index, take);
  }
  return has_any;
}

struct Head {
  uint32_t index;
  Structure structure;
};

// A search that starts later reaches an earlier start only if that is no head. It leaves them all as kLost.
std::vector<Head> find_heads(Graph& graph) {
  std::vector<uint32_t> starts;
  for (uint32_t index = 0; index < graph.segments.size(); ++index) {
    if (graph.marks[index] == kUnreached && flood(graph, index, kUnreached, kSeen, [](uint32_t) {}))
      starts.push_back(index);
  }
  std::vector<Head> heads;
  std::reverse(starts.begin(), starts.end());
  for (const uint32_t start : starts) {
    uint64_t bytes = 0;
    if (flood(graph, start, kSeen, kLost, [&](uint32_t index) {
          bytes += graph.segments.start_of(index + 1) - graph.segments.start_of(index);
        }))
      heads.push_back({start, {graph.segments.start_of(start), bytes}});
  }
  std::reverse(heads.begin(), heads.end());
  return heads;
}

// Each register that we could not read may hold one structure. So one is proven lost only if more than that
// many are about as large. Where only samples are blocks, each stands for others, but one alone proves
// nothing.
uint64_t largest_proven(const std::vector<Head>& heads, const std::vector<SampledBlock>& samples,
                        size_t registers) {
  if (registers == 0) return UINT64_MAX;
  std::vector<std::pair<uint64_t, float>> sizes;
  auto sample = samples.begin();
  for (const auto& [index, structure] : heads) {
    while (sample != samples.end() && sample->address < structure.head) ++sample;
    const bool is_sample = sample != samples.end() && sample->address == structure.head;
    sizes.emplace_back(structure.bytes,
                       is_sample ? std::min(sample->weight, static_cast<float>(registers)) : 1);
  }
  std::sort(sizes.rbegin(), sizes.rend());
  double count = 0;
  for (const auto& [bytes, weight] : sizes) {
    if ((count += weight) > static_cast<double>(registers)) return 2 * bytes;
  }
  return 0;
}

}  // namespace

// In batches, so that the processor waits for many places in memory at once.
void mark_from_roots(Graph& graph) {
  constexpr size_t kBatch = 64;
  std::vector<uint16_t>& marks = graph.marks;
  std::deque<uint32_t> queue;
  std::vector<std::pair<uint32_t, uint16_t>> reached;
  const auto settle = [&] {
    for (const auto& [target, holder] : reached) {
      if (!gives_way(marks[target], holder)) continue;
      marks[target] = holder;
      queue.push_back(target);
    }
    reached.clear();
  };
  for (uint16_t kind = kFirstGlobal; kind >= kOtherHeap; --kind) {
    for (uint32_t index = 0; index < marks.size(); ++index) {
      if (std::min<uint16_t>(marks[index], kFirstGlobal) == kind) queue.push_back(index);
    }
    for (; !queue.empty(); settle()) {
      size_t batch = std::min(queue.size(), kBatch);
      std::for_each_n(queue.begin(), batch, [&](uint32_t index) {
        graph.pointers.prefetch(index);
        __builtin_prefetch(&marks[index]);
      });
      for (; batch > 0; --batch, queue.pop_front()) {
        graph.pointers.visit(queue.front(), [&, holder = marks[queue.front()]](uint32_t target) {
          __builtin_prefetch(&marks[target]);
          reached.emplace_back(target, holder);
          if (reached.size() == 4 * kBatch) settle();
        });
      }
    }
  }
}

std::vector<Structure> sort_out_unreached(Graph& graph, const std::vector<Structure>* earlier,
                                          const std::vector<SampledBlock>& samples, size_t unread_registers) {
  std::vector<Head> heads = find_heads(graph);
  std::vector<Structure> structures;
  structures.reserve(heads.size());
  for (const Head& head : heads) structures.push_back(head.structure);
  std::erase_if(heads, [&](const Head& head) {
    if (earlier == nullptr || std::binary_search(earlier->begin(), earlier->end(), head.structure))
      return false;
    return flood(graph, head.index, kLost, kUnconfirmed, [](uint32_t) {}), true;
  });
  const uint64_t largest = largest_proven(heads, samples, unread_registers);
  for (const Head& head : heads) {
    if (head.structure.bytes > largest) flood(graph, head.index, kLost, kPossiblyLost, [](uint32_t) {});
  }
  return structures;
}

}  // namespace allocswap::census
