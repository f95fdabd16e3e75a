#include "launcher/live/live_view.h"

#include "launcher/memory/totals.h"
#include "launcher/system/process_tree.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

// By the index of the image. One that has called exec is running no more.
std::map<size_t, ProcessStatus> running_images(const Snapshot& snapshot) {
  std::map<size_t, ProcessStatus> running;
  const std::set<pid_t> present = list_processes();
  for (const auto& [pid, index] : newest_images(snapshot)) {
    const auto status = present.contains(pid) ? read_process_status(pid) : std::nullopt;
    const std::string program = status ? read_link(cat("/proc/", pid, "/exe")) : "";
    // A process that has changed its user hides its program.
    if (status && status->resident_bytes > 0 &&
        (program.empty() || base_name(program).starts_with(base_name(snapshot.processes[index].program))))
      running[index] = *status;
  }
  return running;
}

}  // namespace

LiveFigures read_live_figures(const Recording& recording) {
  const Snapshot snapshot = recording.read(Detail::kProcesses);
  const std::map<size_t, ProcessStatus> running = running_images(snapshot);
  LiveFigures figures{snapshot.spec, total_counts(snapshot.processes), running.size(), {}, {}};
  std::vector<ProcessStatus> processes;
  double live = 0, files = 0;
  for (const auto& [index, status] : running) {
    processes.push_back(status);
    live += snapshot.processes[index].live.value;
    files = std::max(files, static_cast<double>(status_number(status.pid, "RssFile") * kKiB));
  }
  if (snapshot.mode != recording::Mode::kCount) figures.live_bytes = live;
  figures.memory = snapshot.moments.empty() ? MemoryParts{resident_bytes(processes), {}, {}, {}, files}
                                            : MemoryParts::at(snapshot.moments.back(), snapshot.is_attached);
  return figures;
}

Snapshot read_live_sites(const Recording& recording) {
  Snapshot snapshot = recording.read(Detail::kSites);
  const std::map<size_t, ProcessStatus> running = running_images(snapshot);
  for (Snapshot::Site& site : snapshot.sites) {
    if (running.contains(site.process)) continue;
    site.figures.leaked = {};
    site.figures.leaked_blocks = 0;
  }
  return snapshot;
}

// A process may have been added to a sum meanwhile, so sites are matched by their code alone.
void subtract(Snapshot& later, const Snapshot& earlier) {
  using Key = std::pair<bool, std::vector<recording::Frame>>;
  std::map<std::string, uint32_t> files;
  const auto key_of = [&](const Snapshot& snapshot, const Snapshot::Site& site) {
    Key key{site.mapping_owner != 0, site.frames};
    for (recording::Frame& frame : key.second) {
      const size_t index = (frame >> recording::kFrameOffsetBits) - 1;
      if ((frame & recording::kGenerated) != 0) frame = recording::kGenerated;
      if (index >= snapshot.modules.size()) continue;
      const ModuleFile& file = snapshot.modules[index];
      frame = recording::make_frame(
          files.try_emplace(file.build_id + file.path, files.size() + 1).first->second, frame);
    }
    return key;
  };
  std::map<Key, SiteFigures> before;
  for (const Snapshot::Site& site : earlier.sites) before[key_of(earlier, site)] += site.figures;
  std::map<Key, Snapshot::Site*> firsts;
  for (Snapshot::Site& site : later.sites) {
    const auto [first, is_first] = firsts.try_emplace(key_of(later, site), &site);
    if (!is_first) first->second->figures += std::exchange(site.figures, {});
  }
  for (const auto& [key, first] : firsts) {
    Snapshot::Site& site = *first;
    const SiteFigures& old = before[key];
    site.figures.allocations.value -= old.allocations.value;
    site.figures.bytes.value -= old.bytes.value;
    site.figures.leaked.value -= old.leaked.value;
    site.figures.leaked_blocks -= old.leaked_blocks;
  }
  later.mode = recording::Mode::kExact;  // Or the changes would be fitted to the whole heap.
  std::erase_if(later.sites, [](const Snapshot::Site& site) {
    return site.figures.allocations.value < 0.5 && std::abs(site.figures.leaked.value) < 0.5;
  });
}

}  // namespace allocswap
