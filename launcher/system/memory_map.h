// A process's mappings, and what is resident in each.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "launcher/system/process_memory.h"
#include "support/file.h"

namespace allocswap {

struct Mapping {
  uint64_t start = 0, end = 0, file_offset = 0;
  dev_t device = 0;
  std::string name = {};  // A path, a name such as "[heap]", or nothing.
  bool is_accessible = false, is_writable = false, is_executable = false, is_shared = false,
       is_locked = false;
  bool asks_for_huge_pages = false, refuses_huge_pages = false, stays_out_of_forks = false;
  bool has_inner_guards = false;  // From 2.42, glibc guards a stack so.
  double resident = 0, anonymous = 0, huge = 0, swapped = 0;
  double share = 0;  // Of `resident`: a page that several processes map is divided among them.

  [[nodiscard]] bool is_file() const { return name.starts_with('/') && name != "/dev/zero"; }
  [[nodiscard]] bool is_shared_memory() const;
  // Looking for its few pages would take minutes.
  [[nodiscard]] bool is_too_sparse_to_read() const;
};

// From the lowest up. Empty if the process has ended or hides them. It walks page tables, which takes about
// 5 ms for each GiB of small pages.
std::vector<Mapping> read_memory_map(pid_t pid);
// The same, through one of its threads.
std::vector<Mapping> read_memory_map_of_thread(pid_t thread);
// The same with no walk, and so without what is resident.
std::vector<Mapping> read_address_space(pid_t pid);
// Empty if the process hides its memory, or has none there.
std::string read_memory(pid_t pid, uint64_t address, size_t size);

// A heap of one of glibc's arenas starts at a multiple of its largest size, with this.
inline constexpr uint64_t kThreadHeapSize = 64 << 20;
struct ThreadHeap {
  uint64_t arena, previous_heap, size;
};
bool could_start_thread_heap(uint64_t address);
std::optional<ThreadHeap> thread_heap_at(ProcessMemory& memory, uint64_t address);

}  // namespace allocswap
