// The allocator behind the shim.
#pragma once

#include <cstddef>

#include "shim/loader/loaded_object.h"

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
  // The next malloc may be someone's wrapper around glibc's, which must then not lead back to it.
  bool wraps_libc;
  bool rounds_tiny_blocks;
};

[[gnu::visibility("hidden")]] extern constinit Backend backend;

inline size_t round_tiny(size_t size) { return size < 16 ? 16 : size; }

void resolve_backend();
// Makes a first call, which is not counted.
void start_allocator();
// Has the allocator and the shim call libc itself, and not another preload's wrappers.
void bypass_other_preloads();
// The file that has the allocator's malloc.
LoadedObject backend_object();
// A function of the allocator that serves malloc, from its own API, or null.
void* find_backend_function(const char* name);
// The file whose malloc the program's calls reach. Empty for the executable.
const char* serving_file();

}  // namespace allocswap::shim
