#include "launcher/system/memory_map.h"

#include <fcntl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <span>

#include <absl/strings/ascii.h>

#include "launcher/system/process_tree.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

// "7f00-7f20 rw-p 00000000 00:00 0    NAME"
Mapping from_heading(std::string_view line) {
  char* rest = nullptr;
  Mapping mapping{.start = std::strtoull(line.data(), &rest, 16), .end = std::strtoull(rest + 1, &rest, 16)};
  line.remove_prefix(rest - line.data());
  mapping.is_accessible = !line.starts_with(" ---");
  mapping.is_writable = line[2] == 'w';
  mapping.is_executable = line[3] == 'x';
  mapping.is_shared = line[4] == 's';
  mapping.file_offset = std::strtoull(rest + std::strlen(" rw-p"), &rest, 16);
  const unsigned long major = std::strtoul(rest, &rest, 16);
  mapping.device = makedev(major, std::strtoul(rest + 1, nullptr, 16));
  mapping.name = line.substr(std::min(line.find_first_of("/["), line.size()));
  // A private mapping of reserved huge pages is no file's, whatever it is called.
  if (line[4] == 'p' && mapping.name == "/anon_hugepage (deleted)") mapping.name.clear();
  return mapping;
}

std::vector<Mapping> read_mappings(pid_t pid, std::string_view list) {
  const std::string text = read_file(cat(folder_in_proc(pid), "/", list)).value_or("");
  std::vector<Mapping> map;
  // The list breaks off if the process ends or calls exec meanwhile.
  if (!contains(text, "[stack]")) return map;
  for (size_t at = 0, end = 0; (end = text.find('\n', at)) != std::string::npos; at = end + 1) {
    const std::string_view line = std::string_view(text).substr(at, end - at);
    if (map.empty() || !absl::ascii_isupper(text[at])) {
      map.push_back(from_heading(line));
      continue;
    }
    const auto add = [&](std::string_view field, auto&... sums) {
      if (line.starts_with(field))
        ((sums += static_cast<double>(std::strtoll(&text[at + field.size()], nullptr, 10) * kKiB)), ...);
    };
    Mapping& last = map.back();
    add("Rss:", last.resident);
    add("Pss:", last.share);
    add("Anonymous:", last.anonymous);
    add("AnonHugePages:", last.huge);
    add("Swap:", last.swapped);
    // Reserved huge pages are in none of those.
    add("Private_Hugetlb:", last.resident, last.share, last.anonymous, last.huge);
    add("Shared_Hugetlb:", last.resident, last.share);
    if (!line.starts_with("VmFlags:")) continue;
    last.asks_for_huge_pages = contains(line, " hg");
    last.refuses_huge_pages = contains(line, " nh");
    last.is_locked = contains(line, " lo");
    last.has_inner_guards = contains(line, " gu");
    last.stays_out_of_forks = contains(line, " dc") || contains(line, " wf");
  }
  return map;
}

}  // namespace

bool Mapping::is_shared_memory() const {
  return name == "/dev/zero (deleted)" || name.starts_with("/SYSV") || name.starts_with("/memfd:") ||
         name.starts_with("/dev/shm/");
}

bool Mapping::is_too_sparse_to_read() const {
  return static_cast<double>(end - start) - resident > 256.0 * kGiB;
}

std::vector<Mapping> read_memory_map(pid_t pid) { return read_mappings(pid, "smaps"); }
std::vector<Mapping> read_memory_map_of_thread(pid_t thread) {
  return read_mappings(thread, cat("task/", thread, "/smaps"));
}
std::vector<Mapping> read_address_space(pid_t pid) { return read_mappings(pid, "maps"); }

std::string read_memory(pid_t pid, uint64_t address, size_t size) {
  std::string bytes(size, '\0');
  const Descriptor memory = open_file(cat("/proc/", pid, "/mem"), O_RDONLY);
  return pread(memory.get(), bytes.data(), size, static_cast<off_t>(address)) == std::ssize(bytes) ? bytes
                                                                                                   : "";
}

// Runtimes put their own aligned heaps at low addresses.
bool could_start_thread_heap(uint64_t address) {
  return address % kThreadHeapSize == 0 && address >= 1024 * kGiB;
}

// The kernel aligns any large mapping to 2 MiB, so one in 32 is aligned like a heap by chance.
std::optional<ThreadHeap> thread_heap_at(ProcessMemory& memory, uint64_t address) {
  ThreadHeap heap{};
  if (could_start_thread_heap(address)) memory.copy(address, &heap, sizeof heap);
  const bool is_one = heap.arena != 0 && heap.previous_heap % kThreadHeapSize == 0 && heap.size > 0 &&
                      heap.size <= kThreadHeapSize;
  return is_one ? std::optional(heap) : std::nullopt;
}

}  // namespace allocswap
