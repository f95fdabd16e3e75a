#include "launcher/run/inspection.h"

#include <algorithm>
#include <numeric>

#include "launcher/run/memory_split.h"
#include "launcher/system/huge_page_mode.h"
#include "support/error.h"
#include "support/escape.h"

namespace allocswap {
namespace {

Regions::Kind region_of(pid_t pid, const Mapping& mapping, const Mapping& below, bool is_glibc) {
  switch (guess_part(pid, mapping.start, mapping, below, is_glibc)) {
    case Moment::kHeld:
      return mapping.name == "[heap]" ? Regions::kMainHeap : Regions::kThreadHeaps;
    case Moment::kStacks:
      return Regions::kStacks;
    case Moment::kShared:
      return Regions::kShared;
    case Moment::kStatic:
      return Regions::kStatic;
    default:
      return Regions::kOtherAnonymous;
  }
}

// Each file's resident bytes go to `files`, where the most that one process has is kept.
void add_regions(InspectedProcess& process, bool is_glibc, std::map<std::string, double>& files) {
  Regions& regions = process.regions;
  const std::vector<Mapping> map = read_memory_map(process.status.pid);
  std::map<std::string, double> own_files;
  for (const Mapping nothing, *below = &nothing; const Mapping& mapping : map) {
    regions.anonymous += mapping.anonymous;
    regions.huge += mapping.huge;
    process.asks_for_huge_pages = process.asks_for_huge_pages || mapping.asks_for_huge_pages;
    if (mapping.is_file() && !mapping.is_shared_memory()) {
      own_files[mapping.name] += mapping.resident - mapping.anonymous;
      regions.bytes[Regions::kStatic] += std::min(mapping.anonymous, mapping.share);
    } else {
      const Regions::Kind kind = region_of(process.status.pid, mapping, *below, is_glibc);
      regions.bytes[kind] += mapping.share;
      if (kind == Regions::kThreadHeaps && mapping.is_accessible) ++regions.thread_heaps;
    }
    below = &mapping;
  }
  for (const auto& [path, bytes] : own_files) {
    regions.bytes[Regions::kFiles] += bytes;
    files[path] = std::max(files[path], bytes);
  }
}

}  // namespace

double Regions::resident() const { return std::reduce(bytes.begin(), bytes.end()); }

const InspectedProcess& Inspection::largest() const {
  const auto size_of = [](const InspectedProcess& process) {
    return std::pair(process.allocator.has_value(), process.regions.anonymous);
  };
  return *std::max_element(processes.begin(), processes.end(), [&](const auto& left, const auto& right) {
    return size_of(left) < size_of(right);
  });
}

Inspection inspect_tree(pid_t root) {
  Inspection found{shell_join(read_command_line(root)), {}, {}, kernel_huge_page_mode()};
  ProcessTree tree(root, ProcessTree::kWithRoot);
  tree.ignore(getpid());
  std::map<std::string, double> files;
  // A server's workers are copies of it, with the same files at the same addresses.
  std::map<std::string, ServingAllocator> by_layout;
  for (const ProcessStatus& status : tree.descendants()) {
    InspectedProcess& process = found.processes.emplace_back();
    process.status = status;
    process.program = read_link(cat("/proc/", status.pid, "/exe"));
    const std::string name = join(status_field(status.pid, "Name"), " ");
    if (process.program.empty()) process.program = name;
    // One file may serve under several names, as Redis's does.
    if (const std::string link = cat(directory_of(process.program), "/", name);
        read_link(cat("/proc/", status.pid, "/root", link)) == base_name(process.program))
      process.program = link;
    process.has_huge_pages_off = status_field(status.pid, "THP_enabled") == Strings{"0"};
    if (const std::vector<LoadedFile> loaded = read_loaded_files(status.pid); !loaded.empty()) {
      const std::string layout = cat(process.program, loaded.front().start, " ", loaded.back().start);
      if (!by_layout.contains(layout)) by_layout[layout] = find_serving_allocator(status.pid, loaded);
      process.allocator = by_layout[layout];
      process.asks_for_huge_pages = process.allocator->has_page_helper;
      add_regions(process, process.allocator->description->is_libc(), files);
    } else {
      process.regions.bytes[Regions::kUnknown] = status.resident_bytes;
    }
    Regions& sum = found.regions;
    std::transform(sum.bytes.begin(), sum.bytes.end(), process.regions.bytes.begin(), sum.bytes.begin(),
                   std::plus<>());
    sum.thread_heaps += process.regions.thread_heaps;
    sum.anonymous += process.regions.anonymous;
    sum.huge += process.regions.huge;
  }
  if (by_layout.empty()) {
    if (read_file(cat("/proc/", root, "/maps")))
      fail("process ", root, " has no memory of its own; give the pid of a program");
    fail("process ", root, " hides its memory from you; run this as its user, or with sudo");
  }
  found.regions.bytes[Regions::kFiles] = 0;
  for (const auto& [path, bytes] : files) found.regions.bytes[Regions::kFiles] += bytes;
  return found;
}

}  // namespace allocswap
