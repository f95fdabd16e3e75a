// Tells the recorder about the process that it runs in.
#include "profiler/capture/host.h"

#include <array>
#include <optional>

#include "profiler/capture/chunk_writer.h"
#include "profiler/capture/observer.h"
#include "shim/loader/environment.h"
#include "shim/loader/loaded_object.h"
#include "shim/swap/backend.h"

namespace allocswap::capture {
namespace {

using shim::LoadedObject;

// The first objects loaded, which include every preload and, in practice, all that those need.
struct Objects {
  static constexpr size_t kLimit = 128;
  std::array<std::optional<LoadedObject>, kLimit> list;
  size_t count = 0;

  void mark_with_needs(size_t index, std::array<bool, kLimit>& marks) const {
    if (marks[index]) return;
    marks[index] = true;
    for (size_t other = 0; other < count; ++other) {
      if (!marks[other] && list[index]->needs(*list[other])) mark_with_needs(other, marks);
    }
  }
};

constinit Objects objects;

// tcmalloc allocates when it is first asked, and we would ask about that block too, without end.
size_t ask_size_for_first_time(void* block) {
  const Observer::Pause not_the_programs;
  const size_t size = shim::backend.malloc_usable_size(block);
  size_of_block = shim::backend.malloc_usable_size;
  return size;
}

}  // namespace

recording::Header* host_recording() { return open_recording(shim::find_variable(recording::kVariable)); }

const char* host_allocator() { return shim::serving_file(); }

SizeOfBlock* host_size_function() {
  const LoadedObject allocator = shim::backend_object();
  // A wrapper may put a header of its own in front, which the next allocator's function knows nothing of.
  if (!allocator.contains(reinterpret_cast<void*>(shim::backend.malloc_usable_size)) ||
      shim::backend.program_has_malloc)
    return size_is_unknown;
  return allocator.is_libc() && !processor::checks_tags() ? nullptr : ask_size_for_first_time;
}

bool host_has_size_classes() { return shim::backend_object().is_known_allocator(); }

size_t find_guest_libraries(std::span<AddressRange> ranges) {
  const char* allocator = shim::serving_file();
  objects.count = 0;
  shim::visit_objects([](const LoadedObject& object) {
    objects.list[objects.count++] = object;
    return objects.count == Objects::kLimit;
  });
  std::array<bool, Objects::kLimit> programs{};
  std::array<bool, Objects::kLimit> ours{};
  for (size_t index = 0; index < objects.count; ++index) {
    if (objects.list[index]->path() == allocator) objects.mark_with_needs(index, ours);
  }
  objects.mark_with_needs(0, programs);
  size_t count = 0;
  for (size_t index = 0; index < objects.count && count < ranges.size(); ++index) {
    if (ours[index] && !programs[index])
      ranges[count++] = {objects.list[index]->start(), objects.list[index]->end()};
  }
  return count;
}

}  // namespace allocswap::capture
