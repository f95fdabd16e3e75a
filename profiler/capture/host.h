// What the recorder needs from the library that it is linked into.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "profiler/recording/layout.h"

namespace allocswap::capture {

struct AddressRange {
  uintptr_t start = 0;
  uintptr_t end = 0;
};

// Null if there is none.
recording::Header* host_recording();
// The file whose malloc the program's calls reach. Empty for the executable.
const char* host_allocator();
// The allocator's malloc_usable_size. Null for glibc's, whose answer we can read ourselves.
using SizeOfBlock = size_t(void*);
SizeOfBlock* host_size_function();
bool host_has_size_classes();
inline size_t size_is_unknown(void* /*block*/) { return 0; }
// Fills in the libraries that are loaded only because of us, and returns their number.
size_t find_guest_libraries(std::span<AddressRange> ranges);

}  // namespace allocswap::capture
