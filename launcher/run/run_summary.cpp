#include "launcher/run/run_summary.h"

#include <algorithm>
#include <cmath>

#include "launcher/backend/library.h"
#include "launcher/system/environment.h"
#include "launcher/system/spawn.h"
#include "profiler/export/summary_text.h"
#include "support/clock.h"
#include "support/error.h"
#include "support/file.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

// The most that the process's allocator can have had resident, outside of glibc's heaps. It errs high, since
// an allocator that holds on to memory is the very case in which a swap helps.
double reach_of_malloc(const ProcessSummary& process, bool is_glibc) {
  constexpr double kOverheadOfBlock = 32;
  constexpr double kCachesOfThread = 4.0 * kMiB;
  const Counts& counts = process.counts;
  const auto ever = static_cast<double>(counts.allocated_bytes());
  if (!is_glibc)
    return 1.25 * ever + kOverheadOfBlock * static_cast<double>(counts.allocations()) +
           kCachesOfThread * (process.threads + 1);
  // glibc maps a large block by itself, and unmaps it at its free.
  double large = 0;
  for (size_t index = recording::size_class(64 * kKiB); index < counts.sizes.size(); ++index)
    large += static_cast<double>(counts.sizes[index]) *
             (index + 1 < counts.sizes.size() ? static_cast<double>(uint64_t{8} << index) : ever);
  return std::min({large, ever, process.peak.value > 0 ? 1.25 * process.peak.value : ever});
}

void note_outside_malloc(RunSummary& summary, double outside, double private_bytes) {
  summary.outside_malloc_bytes = outside > std::max(private_bytes / 2, 16.0 * kMiB) ? outside : 0;
}

}  // namespace

void add_resource_use(RunSummary& summary, const ResourceUse& use, int wait_status) {
  summary.use = use;
  summary.exit_code = exit_code_of(wait_status);
  if (use.private_bytes == 0 || summary.processes.empty() ||
      summary.losses.processes + summary.losses.threads + summary.losses.samples + summary.losses.sandboxed >
          0)
    return;
  double outside = use.private_bytes - use.glibc_heap_bytes;
  for (const ProcessSummary& process : summary.processes)
    outside -= reach_of_malloc(process, base_name(process.allocator) == glibc_backend().sonames[0]);
  note_outside_malloc(summary, outside, use.private_bytes);
}

RunSummary summarise(const Snapshot& snapshot) {
  RunSummary summary;
  summary.command = snapshot.command;
  summary.spec = snapshot.spec;
  summary.is_attached = snapshot.is_attached;
  summary.traits = traits_of(snapshot.spec);
  summary.processes = snapshot.processes;
  summary.losses = snapshot.losses;
  summary.binding = snapshot.binding;
  summary.left_out = snapshot.left_out;
  summary.use.seconds = std::max(now() - snapshot.started, 0.0);
  summary.start_time = std::round(static_cast<double>(std::time(nullptr)) - summary.use.seconds);
  for (const TimelinePoint& point : snapshot.timeline) {
    summary.use.peak_resident_bytes = std::max(summary.use.peak_resident_bytes, point.resident_bytes);
  }
  const auto fullest = std::max_element(snapshot.moments.begin(), snapshot.moments.end(),
                                        [](const MemorySample& left, const MemorySample& right) {
                                          return left.anonymous() < right.anonymous();
                                        });
  if (fullest != snapshot.moments.end())
    note_outside_malloc(summary, fullest->outside_malloc(), fullest->anonymous());
  for (const ProcessSummary& process : snapshot.processes) {
    if (summary.allocator_titles.contains(process.allocator)) continue;
    const bool built_in = process.allocator == process.program;
    summary.allocator_titles[process.allocator] =
        built_in ? kOwnMallocTitle : library_at(process.allocator).title();
  }
  return summary;
}

std::set<int> still_running(const RunSummary& summary) {
  std::set<int> running;
  for (const ProcessSummary& process : summary.processes) {
    const auto status = read_process_status(process.pid);
    if (status && status->state != 'Z' && read_link(cat("/proc/", process.pid, "/exe")) == process.program)
      running.insert(process.pid);
  }
  return running;
}

bool hides_objects_in_python(const RunSummary& summary, const Strings& command) {
  return !total_counts(summary.processes).has_pymalloc() && inherited_variable("PYTHONMALLOC").empty() &&
         !contains(join(command, " "), "PYTHONMALLOC=") &&
         std::any_of(summary.processes.begin(), summary.processes.end(), [](const ProcessSummary& process) {
           return base_name(process.program).starts_with("python");
         });
}

SpecTraits traits_of(const std::string& spec_text) {
  Spec spec;
  try {
    spec = Spec::parse(spec_text);
  } catch (const Error&) {
    return {};  // A later release saved it.
  }
  if (spec.is_stock()) spec.backend = glibc_backend().name;
  SpecTraits traits{.is_glibc = spec.backend == glibc_backend().name, .is_direct = spec.is_direct()};
  if (spec.is_path() || spec.backend == tbbmalloc_backend().name) return traits;
  const auto with = [&](Spec::Retention retention) {
    Spec changed = spec;
    return std::exchange(changed.retention, retention) != retention ? changed.text() : "";
  };
  traits.with_keep = with(Spec::Retention::kKeep);
  traits.with_lean = with(Spec::Retention::kLean);
  if (!std::exchange(spec.trim_seconds, 1)) traits.with_trim = spec.text();
  return traits;
}

}  // namespace allocswap
