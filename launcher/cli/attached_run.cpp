#include "launcher/cli/attached_run.h"

#include <algorithm>

#include "launcher/report/attach_text.h"
#include "launcher/run/run_summary.h"
#include "support/error.h"
#include "support/escape.h"
#include "support/terminal.h"

namespace allocswap {
namespace {

// A process that hides its files will refuse, and say why.
AllocatorInUse allocator_of(pid_t pid) {
  const std::vector<LoadedFile> files = read_loaded_files(pid);
  return files.empty() ? AllocatorInUse{} : find_allocator_in_use(pid, files);
}

// As if it had been launched so.
std::string spec_of(const AllocatorInUse& allocator) {
  const bool is_chosen =
      allocator.route == AllocatorInUse::kSwap || allocator.route == AllocatorInUse::kPreload;
  return is_chosen && allocator.description != &unknown_backend() ? std::string(allocator.description->name)
                                                                  : Spec().text();
}

}  // namespace

AttachedRun::AttachedRun(pid_t pid, const RecordingPlan& plan)
    : pid_(pid),
      plan_(plan),
      allocator_(allocator_of(pid)),
      recording_(plan.mode, shell_join(read_command_line(pid)), spec_of(allocator_)) {
  plan.write_to(recording_.header());
  if (plan.listen) server_ = std::make_unique<MetricsServer>(*plan.listen, recording_);
  if (const Refusal refusal = attachment_.emplace(pid, recording_).results()[0].refusal; processes() == 0)
    fail("cannot attach to process ", pid, ": ", describe(refusal));
  plan.on_start(pid);
  sampler_.tree = ProcessTree(pid, ProcessTree::kWithRoot);
  sampler_.tree.ignore(getpid());
  sampler_.splits_memory = false;
  census_.start();
}

size_t AttachedRun::processes() const {
  const std::vector<VisitResult>& results = attachment_->results();
  return std::count_if(results.begin(), results.end(),
                       [](const VisitResult& result) { return result.refusal.kind == Refusal::kNone; });
}

void AttachedRun::translate_pids(const std::vector<ProcessStatus>& processes, size_t images) {
  if (std::exchange(translated_images_, images) == images) return;
  std::map<int, int> outer_pids;
  for (const ProcessStatus& process : processes) {
    if (const Strings numbers = status_field(process.pid, "NSpid"); numbers.size() > 1)
      outer_pids[std::stoi(numbers.back())] = process.pid;
  }
  if (!outer_pids.empty()) recording_.translate_pids(outer_pids);
}

bool AttachedRun::look() {
  const TreeSampler::Sample sample = sampler_.take(std::clamp((now() - started_) / 30, 0.01, 0.1));
  if (sample.processes.empty() || sample.processes[0].pid != pid_) return false;
  if (sample.resident_bytes == 0 || !recording_.is_intact()) return true;
  translate_pids(sample.processes, recording_.header().last_process);
  const Snapshot snapshot = recording_.read(Detail::kProcesses);
  watch_.look(sample, snapshot);
  plan_.on_look(recording_, snapshot);
  census_.look(sample.processes, sample.resident_bytes, watch_.saw_it_waiting());
  if (const std::unique_lock idle(census_.records(), std::try_to_lock); idle) archivist_.look();
  return true;
}

void AttachedRun::watch(double seconds, const sigset_t& endings) {
  for (const double end = now() + seconds; look() && now() < end;) {
    const double wait = std::clamp(std::min(sampler_.next_due, end) - now(), 0.0, 0.9);
    const timespec pause{0, static_cast<long>(wait * 1e9)};
    if (sigtimedwait(&endings, nullptr, &pause) > 0) break;
  }
}

RecordedRun AttachedRun::finish() {
  census_.take_last();
  const double ended = now();
  const std::vector<VisitResult> departures = attachment_->detach();
  RecordedRun recorded;
  if (server_) recorded.failure = server_->stop();
  recorded.run.pid = pid_;
  recorded.snapshot = last_snapshot(recording_);
  RunSummary& summary = recorded.summary = summarise(recorded.snapshot);
  summary.use = sampler_.result(ended - started_);
  // Its files may be other than ours of the same name. The loader knows them by their links.
  for (auto& [path, title] : summary.allocator_titles) {
    if (base_name(allocator_.path).starts_with(base_name(path))) title = allocator_.title;
  }
  summary.notes = notes_on_visits(attachment_->results(), departures);
  return recorded;
}

RecordedRun record_attached(pid_t pid, const RecordingPlan& plan, double seconds) {
  sigset_t endings;
  sigemptyset(&endings);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&endings, number);
  sigprocmask(SIG_BLOCK, &endings, nullptr);
  AttachedRun run(pid, plan);
  warn(attached_line(pid, run.processes(), seconds));
  run.watch(seconds, endings);
  return run.finish();
}

}  // namespace allocswap
