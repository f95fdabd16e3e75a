// Someone else's preload, which wraps malloc by calling glibc's under its other name.
#include <cstddef>

extern "C" void* __libc_malloc(
    size_t);  // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" void* malloc(size_t size) { return __libc_malloc(size); }
