// A process's mappings, and what is resident in each.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "support/file.h"

namespace allocswap {

struct Mapping {
  uint64_t start = 0, end = 0, file_offset = 0;
  std::string name = {};  // A path, a name such as "[heap]", or nothing.
  bool is_accessible = false, is_executable = false;
  bool asks_for_huge_pages = false, refuses_huge_pages = false, stays_out_of_forks = false;
  bool has_inner_guards = false;  // From 2.42, glibc guards a stack so.
  double resident = 0, anonymous = 0, huge = 0;
  double share = 0;  // Of `resident`: a page that several processes map is divided among them.

  [[nodiscard]] bool is_file() const { return name.starts_with('/') && name != "/dev/zero"; }
  [[nodiscard]] bool is_shared_memory() const;
};

// From the lowest up. Empty if the process has ended or hides them. It walks page tables, which takes about
// 5 ms for each GiB of small pages.
std::vector<Mapping> read_memory_map(pid_t pid);
// The same with no walk, and so without what is resident.
std::vector<Mapping> read_address_space(pid_t pid);
// Empty if the process hides its memory, or has none there.
std::string read_memory(pid_t pid, uint64_t address, size_t size);
// Whether the heap of one of glibc's arenas starts here. If the process hides its memory, whether one could.
bool is_start_of_thread_heap(pid_t pid, uint64_t address);

// The kernel joins mappings that lie side by side. This tells their parts apart.
class PageMap {
 public:
  explicit PageMap(pid_t pid);
  [[nodiscard]] double resident_bytes(uint64_t start, uint64_t end) const;

 private:
  Descriptor file_;
};

}  // namespace allocswap
