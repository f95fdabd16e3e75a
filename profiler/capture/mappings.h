// Records the anonymous memory that the program and its allocator map.
#pragma once

#include <cstddef>
#include <cstdint>

namespace allocswap::capture {

// `owner` is a Range's. Returns the earlier owner of the first byte.
uint32_t assign_mapping(const void* start, size_t size, uint32_t owner);
// Gives it to the caller's stack.
void assign_mapping_to_caller(const void* start, size_t size);
// Call it before munmap or mremap, since another thread may get the addresses straight after.
uint32_t give_up_mapping(const void* start, size_t size);

}  // namespace allocswap::capture
