// The allocator behind the shim.
#pragma once

#include <cstddef>

#define ALLOCSWAP_EXPORT [[gnu::visibility("default")]]

namespace allocswap::shim {

// Every other function of the family is built on these, so that no block crosses allocators.
// Each starts as a stub that resolves the table, since malloc can be called before any constructor.
struct Backend {
  void* (*malloc)(size_t);
  void (*free)(void*);
  void* (*calloc)(size_t, size_t);
  void* (*realloc)(void*, size_t);
  int (*posix_memalign)(void**, size_t, size_t);
  size_t (*malloc_usable_size)(void*);
  // False until resolved, and for good if the program brings its own operator new or malloc.
  bool serves_operators;
  bool resolved;
  bool program_has_malloc;
  bool program_aligns;
  // The next malloc is someone's wrapper that calls __libc_malloc, which must not lead back to it.
  bool is_libc_wrapper;
};

[[gnu::visibility("hidden")]] extern constinit Backend backend;

void resolve_backend();
// A function of the allocator that serves malloc, from its own API, or null.
void* find_backend_function(const char* name);
// The file whose malloc the program's calls reach. Empty for the executable.
const char* serving_file();

}  // namespace allocswap::shim
