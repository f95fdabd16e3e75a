#include "launcher/memory/memory_watch.h"

#include <algorithm>

#include "support/quantity.h"

namespace allocswap {
namespace {

double slight_beside(double bytes) { return std::max(bytes / 20, 1.0 * kMiB); }

// The files of /proc are read one after another, and do not agree if memory went meanwhile.
bool has_shrunk(const TreeSampler::Sample& sample) {
  double gone = 0;
  for (const ProcessStatus& process : sample.processes) {
    const double left = read_process_status(process.pid).value_or(ProcessStatus{}).resident_bytes;
    gone += std::max(process.resident_bytes - left, 0.0);
  }
  return gone > slight_beside(sample.resident_bytes);
}

// Likewise for the totals and the sites.
bool has_freed_much(const std::set<size_t>& running, const Snapshot& before, const Snapshot& after) {
  double live = 0, left = 0;
  for (const size_t index : running) {
    live += before.processes[index].live.value;
    if (index < after.processes.size()) left += after.processes[index].live.value;
  }
  return live - left > slight_beside(live);
}

}  // namespace

// A program that waits leaves the processor free. An old one needs few new moments.
void MemoryWatch::earn_credit(pid_t pid) {
  constexpr double kShareWhileBusy = 0.01, kShareWhileWaiting = 0.1, kLeastShare = 0.002;
  constexpr double kYouth = 5, kMostCredit = 0.05;
  // A debt from a busy start must not hide the calm that follows, so this is asked at every look.
  const double elapsed = now() - last_look_, used = own_cpu_seconds(pid);
  const bool is_calm = pid == last_pid_ && used - used_at_last_look_ < 0.1 * elapsed;
  const double share = (was_waiting_ || is_calm ? kShareWhileWaiting : kShareWhileBusy) *
                       std::min(kYouth / (now() - started_), 1.0);
  credit_ = std::min(credit_ + elapsed * std::max(share, kLeastShare), kMostCredit);
  last_pid_ = pid;
  used_at_last_look_ = used;
  last_look_ = now();
}

void MemoryWatch::look(const TreeSampler::Sample& sample, const Snapshot& snapshot) {
  const std::map<int, size_t> images = newest_images(snapshot);
  std::set<size_t> running;
  MemorySample moment;
  for (const ProcessStatus& process : sample.processes) {
    const auto image = images.find(process.pid);
    if (image == images.end()) continue;
    running.insert(image->second);
    moment.live_bytes += snapshot.processes[image->second].live.value;
    moment.given_bytes += snapshot.images[image->second].given_bytes;
  }
  recording_.add_point(snapshot, running, sample.resident_bytes);
  // Of a heap that was there before us, we know how it changes, and that it began no larger than the process.
  if (snapshot.is_attached) {
    if (earlier_.empty()) heap_before_us_ = sample.resident_bytes;
    moment.live_bytes = 0;
    moment.given_bytes += heap_before_us_;
  }

  // The process that grows speaks for the tree: its client may be in the tree too, and busy.
  const auto growth = [&](const ProcessStatus& process) {
    return std::pair(process.resident_bytes - earlier_[process.pid].resident_bytes, process.resident_bytes);
  };
  const ProcessStatus& growing = *std::max_element(
      sample.processes.begin(), sample.processes.end(),
      [&](const ProcessStatus& left, const ProcessStatus& right) { return growth(left) < growth(right); });
  earlier_.clear();
  for (const ProcessStatus& process : sample.processes) earlier_[process.pid] = process;
  earn_credit(growing.pid);
  if (credit_ < 0) return;

  const double used = cpu_time();
  was_waiting_ = has_nothing_to_do(growing);
  moment.waiting = was_waiting_ ? 1 : 0;
  moment.given_bytes = std::max(moment.given_bytes, moment.live_bytes);
  moment.calls = static_cast<double>(total_counts(snapshot.processes).allocations());
  for (const ProcessStatus& process : sample.processes) moment.cpu_seconds += own_cpu_seconds(process.pid);
  if (find_parts(moment, sample)) {
    const std::vector<Recording::SiteBytes> sites = recording_.read_sites(running, split_.sites);
    if (!has_freed_much(running, snapshot, recording_.read(Detail::kProcesses)))
      recording_.add_moment(moment, sites);
  }
  // A look that was held up once must not leave a long gap.
  const double cost = cpu_time() - used;
  credit_ -= std::min(cost, 2 * costliest_);
  costliest_ = std::max(costliest_, cost);
}

// The kernel is asked only when the heap's own change does not explain that of the resident memory, or when
// it costs next to nothing. False if the program changed too much while it was being read.
bool MemoryWatch::find_parts(MemorySample& moment, const TreeSampler::Sample& sample) {
  const double more_live = moment.live_bytes - at_split_.live_bytes;
  const double more_given = moment.given_bytes - at_split_.given_bytes;
  const double unexplained = sample.resident_bytes - resident_at_split_ - more_given;
  if (now() < split_stale_at_ && more_given >= 0 &&
      std::abs(unexplained) < std::max(sample.resident_bytes / 100, 128.0 * kKiB)) {
    moment.parts = split_.parts;
    moment.parts[MemorySample::kLive] += more_live;
    moment.parts[heap_before_us_ > 0 ? MemorySample::kUnknown : MemorySample::kPadding] +=
        more_given - more_live;
    return true;
  }
  const double used = cpu_time();
  MemorySplit split = split_memory(sample.processes, recording_);
  moment.parts = split.parts;
  if (has_shrunk(sample)) return false;
  // A mapping has no owner between its system call and its record, so it takes two looks to be unseen.
  const double newly_unseen = split.parts[MemorySample::kUnseen] - split_.parts[MemorySample::kUnseen];
  doubts_unseen_ = !doubts_unseen_ && newly_unseen > slight_beside(sample.resident_bytes);
  if (doubts_unseen_) return false;
  split_ = std::move(split);
  at_split_ = moment;
  resident_at_split_ = sample.resident_bytes;
  split_stale_at_ = now() + 500 * (cpu_time() - used);
  recording_.note_largest_file(split_.largest_file);
  return true;
}

}  // namespace allocswap
