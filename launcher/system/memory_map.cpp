#include "launcher/system/memory_map.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <span>

#include <absl/strings/ascii.h>

#include "support/quantity.h"

namespace allocswap {
namespace {

// "7f00-7f20 rw-p 00000000 00:00 0    NAME"
Mapping from_heading(std::string_view line) {
  char* rest = nullptr;
  Mapping mapping{.start = std::strtoull(line.data(), &rest, 16), .end = std::strtoull(rest + 1, &rest, 16)};
  line.remove_prefix(rest - line.data());
  mapping.is_accessible = !line.starts_with(" ---");
  mapping.is_executable = line[3] == 'x';
  mapping.file_offset = std::strtoull(rest + std::strlen(" rw-p"), nullptr, 16);
  mapping.name = line.substr(std::min(line.find_first_of("/["), line.size()));
  // A private mapping of reserved huge pages is no file's, whatever it is called.
  if (line[4] == 'p' && mapping.name == "/anon_hugepage (deleted)") mapping.name.clear();
  return mapping;
}

std::vector<Mapping> read_mappings(pid_t pid, std::string_view list) {
  const std::string text = read_file(cat("/proc/", pid, "/", list)).value_or("");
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
    // Reserved huge pages are in none of those.
    add("Private_Hugetlb:", last.resident, last.share, last.anonymous, last.huge);
    add("Shared_Hugetlb:", last.resident, last.share);
    if (!line.starts_with("VmFlags:")) continue;
    last.asks_for_huge_pages = contains(line, " hg");
    last.refuses_huge_pages = contains(line, " nh");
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

std::vector<Mapping> read_memory_map(pid_t pid) { return read_mappings(pid, "smaps"); }
std::vector<Mapping> read_address_space(pid_t pid) { return read_mappings(pid, "maps"); }

std::string read_memory(pid_t pid, uint64_t address, size_t size) {
  std::string bytes(size, '\0');
  const Descriptor memory = open_file(cat("/proc/", pid, "/mem"), O_RDONLY);
  return pread(memory.get(), bytes.data(), size, static_cast<off_t>(address)) == std::ssize(bytes) ? bytes
                                                                                                   : "";
}

// Runtimes put their own aligned heaps at low addresses. The kernel aligns any large mapping to 2 MiB, so one
// in 32 is aligned like a heap by chance, and only the header tells.
bool is_start_of_thread_heap(pid_t pid, uint64_t address) {
  constexpr uint64_t kHeapSize = 64 * kMiB;
  if (address % kHeapSize != 0 || address < 1024 * kGiB) return false;
  struct {
    uint64_t arena, previous_heap, size;
  } header{};
  const std::string bytes = read_memory(pid, address, sizeof header);
  if (bytes.empty()) return true;
  std::memcpy(&header, bytes.data(), sizeof header);
  return header.arena != 0 && header.previous_heap % kHeapSize == 0 && header.size > 0 &&
         header.size <= kHeapSize;
}

PageMap::PageMap(pid_t pid) : file_(open_file(cat("/proc/", pid, "/pagemap"), O_RDONLY)) {}

double PageMap::resident_bytes(uint64_t start, uint64_t end) const {
  const auto page = static_cast<uint64_t>(getpagesize());
  std::array<uint64_t, 2048> entries;
  uint64_t present = 0;
  for (uint64_t at = start / page; at < end / page; at += entries.size()) {
    const size_t wanted = std::min<uint64_t>(entries.size(), end / page - at);
    const ssize_t got = pread(file_.get(), entries.data(), wanted * sizeof(uint64_t),
                              static_cast<off_t>(at * sizeof(uint64_t)));
    if (got <= 0) break;
    for (const uint64_t entry : std::span(entries).first(got / sizeof(uint64_t))) present += entry >> 63;
  }
  return static_cast<double>(present * page);
}

}  // namespace allocswap
