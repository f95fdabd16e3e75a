#include "launcher/run/lockstep.h"

#include <sys/uio.h>

#include <algorithm>
#include <deque>
#include <numeric>

#include <absl/cleanup/cleanup.h>

#include "launcher/run/timed_run.h"
#include "processor/processor.h"
#include "support/clock.h"

namespace allocswap {
namespace {

// Each stop is a free sample of where the program is. The last field of this file is its next instruction.
PltSamples sample_stopped(pid_t pid) {
  const Strings fields = split(read_file(cat("/proc/", pid, "/syscall")).value_or(""), " \n");
  if (fields.size() != 3) return {};
  std::array<char, 8> code{};
  const iovec local{code.data(), code.size()};
  const iovec remote{reinterpret_cast<void*>(std::strtoull(fields[2].c_str(), nullptr, 16)), code.size()};
  if (process_vm_readv(pid, &local, 1, &remote, 1, 0) <= 0) return {};
  return {1, processor::is_jump_through_slot({code.data(), code.size()}) ? 1 : 0};
}

struct TurnTaker {
  TurnTaker(const RunPlan& plan, double its_slice) : run(plan), slice(its_slice), timeout(plan.timeout) {}

  [[nodiscard]] bool is_active() const { return !ended && seconds < timeout; }

  void take_turn() {
    const double start = now();
    run.resume();
    ended = wait_for_end(run, slice);
    seconds += (ended ? now() : run.pause()) - start;
    ended = ended || run.wait(0);
    if (!ended) plt.add(sample_stopped(run.pid()));
  }

  MonitoredRun run;
  double slice, timeout, seconds = 0;
  PltSamples plt;
  bool ended = false;
};

}  // namespace

std::vector<RunResult> run_in_turns(const std::vector<RunPlan>& plans,
                                    const std::vector<double>& expected_seconds, double slice) {
  const double mean = std::accumulate(expected_seconds.begin(), expected_seconds.end(), 0.0) /
                      static_cast<double>(plans.size());
  std::deque<TurnTaker> runners;
  for (const RunPlan& plan : plans)
    runners.emplace_back(plan, slice * std::clamp(expected_seconds[runners.size()] / mean, 0.1, 10.0));
  // After an interruption, all clean up at the same time.
  const absl::Cleanup let_all_go = [&] {
    for (TurnTaker& runner : runners) runner.run.let_go();
  };
  while (std::any_of(runners.begin(), runners.end(), std::mem_fn(&TurnTaker::is_active))) {
    for (TurnTaker& runner : runners) {
      if (runner.is_active()) runner.take_turn();
    }
  }
  std::vector<RunResult> results;
  for (TurnTaker& runner : runners)
    results.emplace_back(collect(runner.run, runner.seconds, runner.ended)).plt = runner.plt;
  return results;
}

}  // namespace allocswap
