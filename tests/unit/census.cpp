// The census's tables, and its walk of a heap that is damaged. FUZZ_ROUNDS makes that longer.
#include <sys/mman.h>

#include <random>

#include "launcher/census/glibc_heap.h"
#include "launcher/census/marking.h"
#include "support/quantity.h"
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

using census::Segments;

// Blocks of 64 bytes, each with the pointers that are listed for it. The first is a root's.
census::Graph graph_of(const std::vector<std::vector<uint32_t>>& pointers) {
  census::Graph graph({}, pointers.size(), INFINITY);
  graph.pointers.end_segment();
  for (size_t block = 1; block <= pointers.size(); ++block) {
    graph.segments.add(64 * block, 64 * block + 64, Segments::kBlock);
    for (const uint32_t target : pointers[block - 1]) graph.pointers.add(target + 1);
    graph.pointers.end_segment();
  }
  graph.pointers.end_segment();
  graph.marks.assign(graph.segments.size(), census::kUnreached);
  graph.marks[1] = census::kFirstGlobal;
  census::mark_from_roots(graph);
  return graph;
}

// Lays out chunks as glibc does, and returns how many.
size_t lay_out_heap(std::span<uint64_t> words, std::mt19937& random) {
  size_t chunks = 1, at = 0;
  bool follows_free = false;
  for (size_t size = 0; at + (size = 4 + 2 * (random() % 40)) + 4 < words.size(); at += size, ++chunks) {
    words[at + 1] = 8 * size + (follows_free ? 0 : 1);
    follows_free = !follows_free && random() % 3 == 0;
    words[at + size] = follows_free ? 8 * size : 0;
  }
  words[at + 1] = 8 * (words.size() - at) + (follows_free ? 0 : 1);
  return chunks;
}

}  // namespace

TEST_CASE("unit: the census finds the segment of any address") {
  std::mt19937_64 random(1);
  Segments segments(10'000);
  std::vector<uint64_t> starts{0};
  for (uint64_t at = 4096; starts.size() < 5000;) {
    const uint64_t start = at + (random() % 2 == 0 ? 0 : 8 << random() % 24);
    if (start != starts.back()) starts.push_back(start);
    starts.push_back(at = start + (8 << random() % 20));
    segments.add(start, at, Segments::kBlock);
  }
  segments.for_each([&](uint32_t index, uint64_t start, uint64_t end) {
    REQUIRE(start == starts.at(index));
    REQUIRE(segments.start_of(index) == start);
    for (const uint64_t address : {start, start + random() % (end - start), end - 1}) {
      REQUIRE(segments.find(address).index == index);
      REQUIRE(segments.find(address).is_start == (address == start));
    }
  });
  CHECK(segments.size() == starts.size());
  Segments small(2);
  CHECK_THROWS_AS(small.add(8, 16, Segments::kBlock), census::NoRoom);
}

TEST_CASE(
    "unit: a structure is lost only if it stays the same, and registers cannot hold all that are like it") {
  // 0 to 1 are held. 2 to 6 are a list, 7 and 8 a cycle, and the rest stand alone.
  std::vector<std::vector<uint32_t>> pointers{{1}, {}, {}, {2}, {3}, {4}, {5, 1}, {8}, {7}, {}, {}, {}};
  const auto marks_after = [&](const std::vector<census::Structure>* earlier, size_t registers) {
    census::Graph graph = graph_of(pointers);
    census::sort_out_unreached(graph, earlier, {}, registers);
    std::string letters;
    for (const uint16_t mark : std::span(graph.marks).subspan(1, pointers.size()))
      letters += mark == census::kLost           ? 'L'
                 : mark == census::kPossiblyLost ? 'p'
                 : mark == census::kUnconfirmed  ? 'u'
                                                 : '.';
    return letters;
  };
  census::Graph first = graph_of(pointers);
  const std::vector<census::Structure> none, earlier = census::sort_out_unreached(first, &none, {}, 0);
  CHECK(earlier.size() == 5);
  CHECK(marks_after(&none, 0) == "..uuuuuuuuuu");
  CHECK(marks_after(&earlier, 0) == "..LLLLLLLLLL");
  CHECK(marks_after(&earlier, 3) == "..pppppLLLLL");
  CHECK(marks_after(&earlier, 5) == "..pppppppppp");
  // The list's head has been taken off and kept, as by a queue.
  pointers[0].push_back(6);
  pointers[6].clear();
  CHECK(marks_after(&earlier, 0) == "..uuuu.LLLLL");
}

TEST_CASE("fuzz: a heap that is damaged or vanishes gives chunks that lie in order within it") {
  require_census();
  const int rounds = std::getenv("FUZZ_ROUNDS") != nullptr ? std::stoi(std::getenv("FUZZ_ROUNDS")) : 400;
  constexpr size_t kSize = 256 * kKiB;
  for (int round = 0; round < rounds; ++round) {
    CAPTURE(round);
    std::mt19937 random(round);
    auto* heap = static_cast<uint64_t*>(
        mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    const std::span words(heap, kSize / sizeof(uint64_t));
    const auto start = reinterpret_cast<uint64_t>(heap), end = start + kSize;
    const size_t chunks = lay_out_heap(words, random);
    const auto damage = [&] {
      const std::array<uint64_t, 6> values{0,
                                           UINT64_MAX,
                                           random() % 4096,
                                           random() % kSize,
                                           4096 * (random() % 80) + 2,
                                           start + random() % kSize};
      words[random() % 8 == 0 ? 1 + 512 * (random() % 64) : random() % words.size()] =
          values[random() % values.size()];
    };
    for (int left = round % 4 * 20; left > 0; --left) damage();
    ProcessMemory memory(getpid());
    Segments segments(kSize);
    size_t found = 0;
    uint64_t reached = start;
    const census::AddSegment add = [&](uint64_t from, uint64_t to, Segments::Kind kind) {
      if (from < std::exchange(reached, to) || to <= from || to > end) FAIL("a chunk is out of place");
      segments.add(from, to, kind);
      if (round % 4 == 3) damage();
      if (++found == 50 && round % 8 == 2) madvise(heap, kSize, MADV_DONTNEED);
    };
    (round % 5 == 4 ? census::walk_mapped_heaps : census::walk_main_heap)(memory, start, end, add);
    if (round % 4 == 0 && round % 5 != 4) REQUIRE(found == chunks);
    if (round % 2 == 1) munmap(heap, kSize);
    segments.for_each([&](uint32_t index, uint64_t from, uint64_t to) {
      if (segments.kinds[index] == Segments::kBlock) census::looks_cached(memory, segments, from, to);
      if (segments.kinds[index] == Segments::kFree) census::is_still_free(memory, from, to);
    });
    if (round % 2 == 0) munmap(heap, kSize);
  }
}

}  // namespace allocswap::testing
