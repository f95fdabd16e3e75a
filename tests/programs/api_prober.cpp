// Uses whichever allocator's own functions it finds, mixed with the standard ones, and frees all. It prints
// how many blocks it made, and their bytes.
#include <dlfcn.h>

#include <array>

#include "check.h"

extern "C" [[gnu::weak]] void sdallocx(void*, size_t, int);
extern "C" [[gnu::weak]] size_t nallocx(size_t, int);

namespace {

size_t blocks = 0, bytes = 0;
bool must_align = false;

template <typename Result = void*, typename... Arguments>
Result call(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name))(arguments...);
}

void* made(void* block, size_t size) {
  EXPECT(opaque(block) != nullptr && (!must_align || reinterpret_cast<uintptr_t>(block) % 16 == 0));
  ++blocks;
  bytes += size;
  return std::memset(block, 1, size);
}

void use_jemalloc(size_t size) {
  std::array<void*, 100> held{};
  for (void*& block : held) block = made(malloc(size), size);
  for (void* block : held) sdallocx(block, size, 0);
  free(made(call("rallocx", made(call("mallocx", 5000, 0), 5000), size, 0), size));
  call("dallocx", made(calloc(1, size), size), 0);
  EXPECT(nallocx(size, 0) == call<size_t>("sallocx", held[0] = made(malloc(size), size), 0));
  free(held[0]);
}

void use_tcmalloc(size_t size) {
  std::array<void*, 100> held{};
  for (void*& block : held) block = made(malloc(size), size);
  for (void* block : held) call("tc_free_sized", block, size);
  free(made(call("tc_realloc", made(call("tc_calloc", 50, 100), 5000), size), size));
  call("tc_delete", made(call("tc_new", size), size));
  EXPECT(call<int>("tc_posix_memalign", held.data(), 64, size) == 0);
  call("tc_free", made(held[0], size));
}

void use_mimalloc(size_t size) {
  call("mi_free", made(malloc(size), size));
  free(made(call("mi_recalloc", made(call("mi_zalloc", 5000), 5000), 1, size), size));
  call("mi_free_size", made(call("mi_malloc_aligned", size, 64), size), size);
  void* heap = call("mi_heap_new");
  free(made(call("mi_heap_calloc", heap, size, 1), size));
  free(made(call("mi_strdup", "a text of over 16 bytes"), 24));
}

}  // namespace

int main(int argc, char** /*argv*/) {
  must_align = argc > 1;
  setvbuf(stdout, nullptr, _IONBF, 0);
  const auto use = sdallocx != nullptr                            ? use_jemalloc
                   : nallocx != nullptr                           ? use_tcmalloc
                   : dlsym(RTLD_DEFAULT, "mi_version") != nullptr ? use_mimalloc
                                                                  : nullptr;
  for (int round = 0; use != nullptr && round < 300; ++round) use(round % 3 == 0 ? 1000 : 1 + round % 8);
  std::printf("[%zu, %zu]\n", blocks, bytes);
}
