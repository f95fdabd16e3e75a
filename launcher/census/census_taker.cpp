#include "launcher/census/census_taker.h"

#include <linux/futex.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <csignal>

#include "launcher/system/control_group.h"
#include "support/clock.h"
#include "support/quantity.h"

namespace allocswap::census {
namespace {

constexpr double kLeastInterval = 0.2;

void wake(std::atomic<uint32_t>& word) { syscall(SYS_futex, &word, FUTEX_WAKE, INT32_MAX); }

// By process: how far its sites' live bytes have moved since its census, up or down.
std::vector<double> changes_since_census(const Recording& recording, const Snapshot& snapshot) {
  std::vector<double> changes(snapshot.processes.size());
  for (const auto& [process, offset] : snapshot.site_places) {
    const auto& site = recording.record_at<recording::Site>(offset);
    changes[process] += std::abs(site.live.value.get() - site.census.examined);
  }
  return changes;
}

}  // namespace

CensusTaker::CensusTaker(Recording& recording, Strings debug_folders)
    : setting_{recording, GlobalNames(std::move(debug_folders))} {}

// The thread takes no signal.
void CensusTaker::start() {
  sigset_t all, earlier;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &earlier);
  try {
    thread_ = std::thread(&CensusTaker::work, this);
  } catch (const std::system_error&) {
    setting_.recording.header().leak_checkers_pulse = 0;
  }
  pthread_sigmask(SIG_SETMASK, &earlier, nullptr);
}

void CensusTaker::look(const std::vector<ProcessStatus>& tree, double resident_bytes, bool is_waiting) {
  if (std::atomic<uint32_t>& pulse = setting_.recording.header().leak_checkers_pulse; pulse != 0)
    pulse = pulse % UINT16_MAX + 1;
  const std::lock_guard holding(of_tree_);
  tree_ = {tree, resident_bytes, tree_.has_waited || is_waiting};
}

void CensusTaker::stop() {
  if (!thread_.joinable()) return;
  recording::Header& header = setting_.recording.header();
  header.leak_checkers_pulse = 0;
  setting_.is_called_off = true;
  ++header.exits;
  wake(header.exits);
  thread_.join();
}

void CensusTaker::take_last() {
  stop();
  setting_.is_called_off = false;
  if (setting_.recording.is_intact()) take_those_due(tree_, false);
}

void CensusTaker::work() {
  prctl(PR_SET_NAME, kCensusThreadName);
  std::atomic<uint32_t>& exits = setting_.recording.header().exits;
  for (uint32_t seen = 0; !setting_.is_called_off;) {
    const auto pause = static_cast<long>(1e9 * std::clamp((now() - started_) / 30, kLeastInterval / 2, 0.9));
    const timespec timeout{0, pause};
    syscall(SYS_futex, &exits, FUTEX_WAIT, seen, &timeout);
    const Tree tree = [&] {
      const std::lock_guard holding(of_tree_);
      return tree_;
    }();
    try {
      if (const uint32_t count = exits; std::exchange(seen, count) != count) see_off_leavers(tree);
      if (!setting_.is_called_off) take_those_due(tree, true);
    } catch (const std::exception&) {
      // The program has written over the recording, or memory is short. It must not wait for us.
      setting_.recording.header().leak_checkers_pulse = 0;
    }
  }
}

// These are not held to the budget: the user asked for them.
void CensusTaker::see_off_leavers(const Tree& tree) {
  if (setting_.is_called_off) return;
  const double used = cpu_time();
  const Snapshot snapshot = setting_.recording.read(Detail::kRanges);
  for (size_t index = 0; index < snapshot.images.size(); ++index) {
    const Snapshot::Image& image = snapshot.images[index];
    if (image.leaving_thread == 0) continue;
    members_[image.id].census.take(setting_, index, snapshot, tree.processes);
    members_.erase(image.id);
    const std::lock_guard holding(setting_.records);
    auto& thread = setting_.recording.record_at<recording::Process>(image.offset).leaving_thread;
    if (uint32_t expected = image.leaving_thread; thread.compare_exchange_strong(expected, 0)) wake(thread);
  }
  cpu_spent_ += cpu_time() - used;
}

// Someone who profiles a service for a minute wants an answer, and a program that waits leaves the processor
// free.
void CensusTaker::earn_credit(bool has_waited) {
  constexpr double kUsualShare = 0.02, kEarlyShare = 0.2, kEarlySeconds = 60;
  const double share = has_waited && now() - started_ < kEarlySeconds ? kEarlyShare : kUsualShare;
  credit_ += share * (now() - std::exchange(last_earned_, now()));
  credit_ -= cpu_time() - std::exchange(cpu_spent_, cpu_time());
}

// The process that has changed most and waited longest goes first, once there is credit for it.
void CensusTaker::take_those_due(const Tree& tree, bool keeps_pace) {
  constexpr double kLeastChange = 64.0 * kKiB, kShareOfAge = 0.1, kLongestInterval = 60, kMostSaved = 1;
  const double deadline = keeps_pace ? INFINITY : now() + kMostSaved;
  if (!keeps_pace) credit_ = kMostSaved, cpu_spent_ = cpu_time();
  earn_credit(tree.has_waited);
  if (credit_ < 0) return;
  const Snapshot snapshot = setting_.recording.read(Detail::kSitePlaces);
  const std::map<int, size_t> images = newest_images(snapshot);
  const std::vector<double> changes = changes_since_census(setting_.recording, snapshot);
  std::map<uint32_t, Member> members;
  std::multimap<double, std::pair<size_t, const ProcessStatus*>> due;
  for (const ProcessStatus& process : tree.processes) {
    const auto image = images.find(process.pid);
    if (image == images.end()) continue;
    const uint32_t id = snapshot.images[image->second].id;
    const Member& member = members[id] = std::move(members_[id]);
    const double since = std::max({member.last_taken, process.started, started_});
    const double age = now() - std::max(process.started, started_);
    // The tree's memory grows with no allocation where forks copy it.
    const bool has_changed =
        changes[image->second] >= kLeastChange || tree.resident_bytes > 1.05 * member.resident_then;
    if (has_changed &&
        (!keeps_pace || now() - since >= std::clamp(kShareOfAge * age, kLeastInterval, kLongestInterval)))
      due.emplace((since - now()) * (changes[image->second] + kLeastChange),
                  std::pair(image->second, &process));
  }
  members_ = std::move(members);
  if (due.empty()) credit_ = std::min(credit_, kMostSaved);
  for (const auto& [urgency, chosen] : due) {
    const auto [index, process] = chosen;
    earn_credit(tree.has_waited);
    if (credit_ < seconds_for_byte_ * process->resident_bytes || setting_.is_called_off || now() > deadline)
      return;
    Member& member = members_[snapshot.images[index].id];
    const double used = cpu_time();
    member.census.take(setting_, index, snapshot, tree.processes);
    seconds_for_byte_ =
        std::max((cpu_time() - used) / std::max(process->resident_bytes, 64.0 * kMiB), kLeastForByte);
    member.last_taken = now();
    member.resident_then = tree.resident_bytes;
    setting_.recording.note_memory_limit(tree.resident_bytes +
                                         memory_left_in_control_groups("", process->pid));
  }
}

}  // namespace allocswap::census
