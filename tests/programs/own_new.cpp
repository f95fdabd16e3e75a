// Replaces only the plain operator new and delete. Every other plain form must lead to them.
#include <new>

#include "check.h"

namespace {
int live_objects = 0;
constexpr size_t kHeader = 32;
}  // namespace

[[gnu::noinline]] void* operator new(size_t size) {
  ++live_objects;
  return static_cast<char*>(opaque(malloc(size + kHeader))) + kHeader;
}

[[gnu::noinline]] void operator delete(void* block) noexcept {
  --live_objects;
  free(static_cast<char*>(opaque(block)) - kHeader);
}

int main() {
  const int before = opaque(live_objects);
  void* array = opaque(operator new[](100));
  void* quiet = opaque(operator new(100, std::nothrow));
  EXPECT(live_objects == before + 2);
  operator delete[](array);
  operator delete(quiet, 100);
  EXPECT(opaque(live_objects) == before);
}
