// Someone else's preload, which wraps malloc by calling glibc's under its other name.
#include <cstddef>

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): glibc's name.
extern "C" void* __libc_malloc(size_t);
extern "C" void* malloc(size_t size) { return __libc_malloc(size); }
