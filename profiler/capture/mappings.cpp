#include "profiler/capture/mappings.h"

#include <unistd.h>

#include "profiler/capture/observer.h"

namespace allocswap::capture {
namespace {

AddressRange range_of(const void* start, size_t size) {
  const auto address = reinterpret_cast<uintptr_t>(start);
  return {address, address + size};
}

uint32_t count_mapping(const Registers& caller, AddressRange range) {
  constexpr uint32_t kStripeOfMappings = UINT32_MAX;
  const size_t size = range.end - range.start;
  Stack* stack = walk_stack(caller);
  if (const Interpreter* known = interpreter;
      known != nullptr && stack != nullptr && stack->is_interpreters_call && size == known->heap_step) {
    if (known->follows_objects_in != nullptr && known->follows_objects_in(range.start))
      return recording::Range::kPymalloc;
    MixedStack::call_it(known->name_of_heap, *stack);
  }
  recording::Site* site =
      stack != nullptr ? process.sites.find_or_add(*stack, kStripeOfMappings, process.writer) : nullptr;
  if (site == nullptr || site->depth == 0) return recording::Range::kUnnamed;
  const Locked locked(process.sites.lock_of(site));
  if (site->mapping_owner == 0) site->mapping_owner = process.mappings.new_owner();
  site->samples.add(1);
  site->allocations.value.add(1);
  site->bytes.value.add(static_cast<double>(static_cast<int64_t>(size)));
  return site->mapping_owner;
}

}  // namespace

uint32_t assign_mapping(const void* start, size_t size, uint32_t owner) {
  if (this_thread.busy || size == 0) return recording::Range::kNobody;
  const Busy busy;
  if (owner != recording::Range::kNobody && !attach_process()) return recording::Range::kNobody;
  return process.mappings.assign(range_of(start, size), owner, process.writer);
}

[[gnu::noinline]] void assign_mapping_to_caller(const void* start, size_t size) {
  if (!prepare_thread()) return;
  const Busy busy;
  const AddressRange range = range_of(start, size);
  process.mappings.assign(range, count_mapping(caller_registers(), range), process.writer);
}

// The kernel refuses any other range, and then it must stay as it is.
uint32_t give_up_mapping(const void* start, size_t size) {
  constexpr uintptr_t kPastAddresses = uintptr_t{1} << 56;
  const auto address = reinterpret_cast<uintptr_t>(start);
  const bool is_valid = processor::whole_pages(address) == address && (address | size) < kPastAddresses;
  size = is_valid ? processor::whole_pages(size) : 0;
  if (const Interpreter* known = interpreter) {
    forget_readable(range_of(start, size));
    if (known->forget_objects_in != nullptr && size == known->heap_step)
      known->forget_objects_in(range_of(start, size));
  }
  return assign_mapping(start, size, recording::Range::kNobody);
}

// glibc unmaps such a block unseen, so its range stays until something else is mapped there.
void note_block_that_glibc_mapped(void* block) {
  const uintptr_t chunk = reinterpret_cast<uintptr_t>(block) - 2 * sizeof(size_t);
  const uintptr_t padding = *reinterpret_cast<const uintptr_t*>(chunk);
  assign_mapping(reinterpret_cast<void*>(chunk - padding), padding + bytes_given_by_glibc(block),
                 recording::Range::kAllocator);
}

}  // namespace allocswap::capture
