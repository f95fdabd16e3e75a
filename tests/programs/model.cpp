// Makes a seeded random sequence of calls through every entry point, and checks the blocks.
// Usage: model SEED CALLS [exit|kill]. Prints what --stats must add for these calls.
#include <malloc.h>

#include <array>
#include <csignal>
#include <new>
#include <random>

#include "check.h"

namespace {

enum Function {
  kMalloc,
  kCalloc,
  kRealloc,
  kPosix,
  kAligned,
  kMemalign,
  kValloc,
  kPvalloc,
  kArray,
  kNew,
  kNewArray,
  kFunctions
};
constexpr std::array kNames{"malloc",        "calloc",   "realloc", "posix_memalign",
                            "aligned_alloc", "memalign", "valloc",  "pvalloc",
                            "reallocarray",  "new",      "new[]"};
constexpr std::align_val_t kWide{64};

struct Block {
  char* start = nullptr;
  size_t size = 0;
  Function function = kMalloc;
  bool wide = false;
};

std::array<Block, 256> blocks;
std::array<size_t, kFunctions> calls, bytes;
size_t frees = 0, live = 0;
std::mt19937 chance;

void* new_object(bool array, bool wide, size_t size) {
  const bool quiet = chance() % 2 == 0;
  if (array && wide) return quiet ? operator new[](size, kWide, std::nothrow) : operator new[](size, kWide);
  if (array) return quiet ? operator new[](size, std::nothrow) : operator new[](size);
  if (wide) return quiet ? operator new(size, kWide, std::nothrow) : operator new(size, kWide);
  return quiet ? operator new(size, std::nothrow) : operator new(size);
}

void delete_object(const Block& block) {
  const unsigned form = chance() % 3;
  char* start = block.start;
  if (block.function == kNewArray && block.wide) {
    form == 0   ? operator delete[](start, kWide)
    : form == 1 ? operator delete[](start, block.size, kWide)
                :
                operator delete[](start, kWide, std::nothrow);
  } else if (block.function == kNewArray) {
    form == 0   ? operator delete[](start)
    : form == 1 ? operator delete[](start, block.size)
                :
                operator delete[](start, std::nothrow);
  } else if (block.wide) {
    form == 0   ? operator delete(start, kWide)
    : form == 1 ? operator delete(start, block.size, kWide)
                :
                operator delete(start, kWide, std::nothrow);
  } else {
    form == 0   ? operator delete(start)
    : form == 1 ? operator delete(start, block.size)
                :
                operator delete(start, std::nothrow);
  }
}

void* call(Function function, void* old, size_t size, bool wide) {
  void* result = nullptr;
  switch (function) {
    case kMalloc:
      return malloc(size);
    case kCalloc:
      return calloc(size / 4, 4);
    case kRealloc:
      return realloc(opaque(old), size);
    case kPosix:
      return posix_memalign(&result, 256, size) == 0 ? result : nullptr;
    case kAligned:
      return aligned_alloc(256, size);
    case kMemalign:
      return memalign(256, size);
    case kValloc:
      return valloc(size);
    case kPvalloc:
      return pvalloc(size);
    case kArray:
      return reallocarray(opaque(old), size / 4, 4);
    default:
      return new_object(function == kNewArray, wide, size);
  }
}

char mark_of(const Block& block) { return static_cast<char>(&block - blocks.data()); }

void step(Block& block) {
  const auto function = static_cast<Function>(chance() % kFunctions);
  const bool resizes = (function == kRealloc || function == kArray) && block.function < kNew;
  if (block.start != nullptr) {
    EXPECT(block.start[0] == mark_of(block) && block.start[block.size - 1] == mark_of(block));
    ++frees;
    live -= block.size;
    if (!resizes) {
      block.function >= kNew ? delete_object(block) : free(block.start);
      block = {};
      return free(opaque(block.start));
    }
  }
  const size_t size = 4 * (1 + chance() % (size_t{1} << chance() % 17));
  const bool wide = chance() % 2 == 0;
  auto* start = static_cast<char*>(opaque(call(function, block.start, size, wide)));
  EXPECT(start != nullptr && malloc_usable_size(start) >= size);
  EXPECT(block.start == nullptr || start[std::min(size, block.size) - 1] == mark_of(block));
  EXPECT(function != kCalloc || (start[0] == 0 && start[size - 1] == 0));
  const size_t alignment = function == kValloc || function == kPvalloc   ? 4096
                           : function >= kPosix && function <= kMemalign ? 256
                           : function >= kNew && wide                    ? 64
                                                                         : 8;
  EXPECT(reinterpret_cast<uintptr_t>(start) % alignment == 0);
  block = {static_cast<char*>(std::memset(start, mark_of(block), size)), size, function, wide};
  ++calls[function];
  bytes[function] += size;
  live += size;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  chance.seed(std::strtoul(argv[1], nullptr, 10));
  for (long left = std::strtol(argv[2], nullptr, 10); left > 0; --left)
    step(blocks[chance() % blocks.size()]);
  std::printf(R"({"frees": %zu, "live": %zu)", frees, live);
  for (size_t index = 0; index < kFunctions; ++index)
    std::printf(R"(, "%s": [%zu, %zu])", kNames[index], calls[index], bytes[index]);
  std::puts("}");
  std::fflush(stdout);
  if (argc > 3 && argv[3][0] == 'k') raise(SIGKILL);
  if (argc > 3) _exit(0);
}
