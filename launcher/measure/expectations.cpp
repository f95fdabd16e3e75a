#include "launcher/measure/expectations.h"

#include <algorithm>

#include "profiler/analysis/costs.h"

namespace allocswap {

using namespace parameters;

AllocationPattern allocation_pattern_of(const Comparison& comparison) {
  if (comparison.baseline().summary() == nullptr) return {};
  const RunSummary& summary = *comparison.baseline().summary();
  const Counts counts = total_counts(summary.processes);
  double large_bytes = 0;  // At least: each size class is counted at its lower edge.
  for (size_t index = recording::size_class(kLargeBlock); index < counts.sizes.size(); ++index)
    large_bytes += static_cast<double>(counts.sizes[index]) * static_cast<double>(uint64_t{4} << index);
  return {.threaded = std::any_of(summary.processes.begin(), summary.processes.end(),
                                  [](const auto& process) { return process.threads > 1; }),
          .large_blocks = large_bytes > kShareInLargeBlocks * static_cast<double>(counts.allocated_bytes()),
          .frequent_calls =
              static_cast<double>(counts.allocations()) > kFrequentCalls * summary.use.cpu_seconds()};
}

Model::Expectations expect_of_memory(const Comparison& comparison) {
  Model::Expectations expected{comparison.traits.own_backend, comparison.huge_pages};
  for (const Spec& spec : comparison.openings) {
    for (const std::string& modifier : spec.modifiers()) expected.weighty_modifiers.push_back(modifier);
  }
  return expected;
}

Model::Expectations expect_of_speed(const Comparison& comparison) {
  Model::Expectations expected = expect_of_memory(comparison);
  expected.weighty_modifiers.emplace_back("direct");  // A search may add it after the openings.
  const RunResult& run = *comparison.first_run;
  const double paging = comparison.traits.is_timed_warm
                            ? 0
                            : std::min(kSecondsPerFreshByte * kPeakMemory.of(run) / run.seconds, kMostPaging);
  expected.effects =
      allocation_pattern_of(comparison).large_blocks && run.use.system_seconds > run.use.user_seconds
          ? kEffectsWhereFaultsDominate
          : 1;
  expected.noise = std::hypot(comparison.schedule == Schedule::kLockstep ? kLockstepNoise : kSequentialNoise,
                              kPagingNoise * paging);
  expected.huge_page_noise += kSwingOfHugePages * paging;
  return expected;
}

}  // namespace allocswap
