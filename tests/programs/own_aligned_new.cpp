// Replaces only the aligned operator new and delete. The sized form must lead to them.
#include <new>

#include "check.h"

namespace {
int live_objects = 0;
constexpr size_t kAlignment = 64;
}  // namespace

[[gnu::noinline]] void* operator new(size_t size, std::align_val_t /*alignment*/) {
  ++live_objects;
  return static_cast<char*>(opaque(aligned_alloc(kAlignment, size + kAlignment))) + kAlignment;
}

[[gnu::noinline]] void operator delete(void* block, std::align_val_t /*alignment*/) noexcept {
  --live_objects;
  free(static_cast<char*>(opaque(block)) - kAlignment);
}

int main() {
  void* block = opaque(operator new (128, std::align_val_t{kAlignment}));
  EXPECT(opaque(live_objects) == 1);
  operator delete (block, 128, std::align_val_t{kAlignment});
  EXPECT(opaque(live_objects) == 0);
}
