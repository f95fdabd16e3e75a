#include "launcher/live/inspection.h"

#include <algorithm>

#include "launcher/census/census.h"
#include "launcher/system/huge_page_mode.h"
#include "support/error.h"
#include "support/escape.h"

namespace allocswap {

namespace {

std::optional<InspectedHeap> examine_heaps(const Inspection& inspection) {
  std::map<const InspectedProcess*, census::Examiner> examiners;
  std::map<const InspectedProcess*, std::optional<census::Census>> censuses;
  census::GlobalNames names;
  // The first passes all come before the second, which have to wait.
  for (const bool is_second : {false, true}) {
    for (const InspectedProcess& process : inspection.processes) {
      std::optional<census::Census>& census = censuses[&process];
      if (process.allocator && process.allocator->description->is_libc() &&
          (!is_second || (census && census->wants_second_pass)))
        census = examiners[&process].pass({live_thread_of(process.status.pid), {}}, names);
    }
  }
  InspectedHeap heap;
  census::Holders holders;
  double unknown = 0, largest_unexamined = -1;
  for (const auto& [process, census] : censuses) {
    const Regions& regions = process->regions;
    unknown += census && census->walked > 0 ? census->unwalked
                                            : regions.in_heaps() + regions.bytes[Regions::kOtherAnonymous] +
                                                  regions.bytes[Regions::kUnknown];
    if (!census) continue;
    const double share = census->own_share;
    heap.live += share * census->live;
    heap.free += share * census->figures.free;
    heap.returnable += share * census->figures.returnable;
    heap.walked += share * census->walked;
    heap.lost += share * census->lost;
    heap.possibly_lost += share * census->possibly_lost;
    for (const auto& [name, bytes] : census->holders) holders[name] += share * bytes;
    heap.has_examined = heap.has_examined || census->figures.is_examined();
    if (!census->figures.is_examined() && regions.anonymous > largest_unexamined) {
      largest_unexamined = regions.anonymous;
      heap.not_examined = census->figures;
    }
  }
  heap.holders.assign(holders.begin(), holders.end());
  std::stable_sort(heap.holders.begin(), heap.holders.end(),
                   [](const auto& left, const auto& right) { return left.second > right.second; });
  return heap.walked > 0 && unknown <= inspection.regions.resident() / 20 ? std::optional(heap)
                                                                          : std::nullopt;
}

}  // namespace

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
  const std::vector<ProcessStatus> processes = tree.descendants();
  const ResidentMemory memory(processes);
  // A server's workers are copies of it, with the same files at the same addresses.
  std::map<std::string, AllocatorInUse> by_layout;
  for (const ProcessStatus& status : processes) {
    InspectedProcess& process = found.processes.emplace_back();
    process.status = status;
    process.program = read_link(folder_in_proc(status.pid) + "/exe");
    const std::string name = join(status_field(status.pid, "Name"), " ");
    if (process.program.empty()) process.program = name;
    // One file may serve under several names, as Redis's does.
    if (const std::string link = cat(directory_of(process.program), "/", name);
        read_link(cat("/proc/", status.pid, "/root", link)) == base_name(process.program))
      process.program = link;
    process.has_huge_pages_off = status_field(status.pid, "THP_enabled") == Strings{"0"};
    if (const std::vector<LoadedFile> loaded = read_loaded_files(status.pid); !loaded.empty()) {
      const std::string layout = cat(process.program, loaded.front().start, " ", loaded.back().start);
      if (!by_layout.contains(layout)) by_layout[layout] = find_allocator_in_use(status.pid, loaded);
      process.allocator = by_layout[layout];
    }
    process.regions = memory.regions_of(found.processes.size() - 1,
                                        {process.allocator && process.allocator->description->is_libc()});
    process.regions.bytes[Regions::kOtherAnonymous] +=
        std::exchange(process.regions.bytes[Regions::kProfiler], 0) - process.regions.recording;
    process.regions.bytes[Regions::kShared] += process.regions.recording;
    process.asks_for_huge_pages =
        process.regions.asks_for_huge_pages || (process.allocator && process.allocator->has_page_helper);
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
  found.regions.bytes[Regions::kFiles] = memory.file_bytes();
  found.heap = examine_heaps(found);
  return found;
}

}  // namespace allocswap
