// Linked in several ways that a preload cannot or must not reach.
#include "check.h"

#ifdef USES_JEMALLOC_API
extern "C" size_t nallocx(size_t size, int flags);
#endif

int main() {
  if (std::getenv("ABORT") != nullptr) std::abort();
#ifdef USES_JEMALLOC_API
  EXPECT(nallocx(100, 0) >= 100);
#endif
  char* text = opaque(strdup("hello"));
  std::puts(text);
  free(text);
  for (long step = 0; step < 200'000'000; ++step) opaque(step);
}
