#include "launcher/compare/lockstep.h"

#include <sys/uio.h>

#include <algorithm>
#include <cmath>
#include <deque>

#include "launcher/compare/interruption.h"
#include "support/error.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

// Each stop is a free sample of where the program is. The last field of this file is its next instruction.
bool is_stopped_in_plt(pid_t pid) {
  const Strings fields = split(read_file(cat("/proc/", pid, "/syscall")).value_or(""), " \n");
  if (fields.size() != 3) return false;
  std::array<char, 8> code{};
  const iovec local{code.data(), code.size()};
  const iovec remote{reinterpret_cast<void*>(std::strtoull(fields[2].c_str(), nullptr, 16)), code.size()};
  if (process_vm_readv(pid, &local, 1, &remote, 1, 0) <= 0) return false;
  std::string_view next(code.data(), code.size());
  for (const std::string_view lead_in : {"\xf3\x0f\x1e\xfa", "\xf2"}) {  // endbr64, bnd
    if (next.starts_with(lead_in)) next.remove_prefix(lead_in.size());
  }
  return next.starts_with("\xff\x25");  // jmp *disp(%rip)
}

struct Runner {
  explicit Runner(const KeepRequest& request) : run(request) {}

  // Returns false once it needs no more turns.
  bool take_turn(double slice, double timeout) {
    const double start = now();
    run.resume();
    ended = wait_for_end(run, slice);
    seconds += (ended ? now() : run.pause()) - start;
    ended = ended || run.wait(0);
    if (!ended) {
      ++stops;
      stops_in_plt += is_stopped_in_plt(run.pid()) ? 1 : 0;
    }
    return !ended && seconds < timeout;
  }

  RunResult result(double timeout) {
    RunResult finished = collect(run);
    finished.seconds = finished.use.seconds = seconds;
    finished.stops = stops;
    finished.stops_in_plt = stops_in_plt;
    if (!ended) finished.failure = cat("timed out after ", format_duration(timeout));
    return finished;
  }

  KeptRun run;
  double seconds = 0;
  int stops = 0, stops_in_plt = 0;
  bool ended = false;
  bool active = true;
};

}  // namespace

bool wait_for_end(const KeptRun& run, double seconds) {
  // A signal that lands just before a wait does not cut it short, so no wait is long.
  constexpr double kLongestWait = 0.25;
  for (const double deadline = now() + seconds;;) {
    const bool ended = run.wait(std::min(deadline - now(), kLongestWait));
    throw_if_interrupted();
    if (ended || now() >= deadline) return ended;
  }
}

RunResult collect(KeptRun& run) {
  const KeeperReport& report = run.abandon();
  RunResult result;
  result.use = report.use;
  result.mean_bytes = result.held_bytes =
      report.samples >= 3 ? report.mean_resident_bytes : report.use.peak_resident_bytes;
  result.wait_status = report.wait_status;
  result.output_hash = report.output_hash;
  result.log = last_lines(run.log(2000), 6);
  result.lockstep_obstacle = report.left_its_group
                                 ? "has a process that keeps running while its group is stopped"
                                 : report.side_effect.data();
  // One sample may fall in the gap between two programs. Of very few, only "never idle" says anything.
  const bool is_telling = report.samples >= 5 || (report.samples >= 2 && report.idle_samples == 0);
  result.idle_share = is_telling ? std::max(report.idle_samples - 1.0, 0.0) / report.samples : NAN;
  result.busiest_program = report.busiest_program.data();
  result.busiest_is_preloaded = report.busiest_is_preloaded;
  result.most_processes = report.most_processes;
  return result;
}

RunResult run_to_end(const KeepRequest& request, double timeout) {
  Runner runner(request);
  const double start = now();
  runner.run.resume();
  runner.ended = wait_for_end(runner.run, timeout);
  runner.seconds = now() - start;
  return runner.result(timeout);
}

std::vector<RunResult> run_in_turns(const std::vector<KeepRequest>& requests,
                                    const std::vector<Entrant>& entrants, double slice) {
  std::deque<Runner> runners;
  double mean_expected = 0;
  for (size_t index = 0; index < requests.size(); ++index) {
    runners.emplace_back(requests[index]);
    mean_expected += entrants[index].expected_seconds / static_cast<double>(entrants.size());
  }
  while (std::any_of(runners.begin(), runners.end(), [](const Runner& runner) { return runner.active; })) {
    for (size_t index = 0; index < runners.size(); ++index) {
      const double share = std::clamp(entrants[index].expected_seconds / mean_expected, 0.1, 10.0);
      if (runners[index].active)
        runners[index].active = runners[index].take_turn(slice * share, entrants[index].timeout);
    }
  }
  std::vector<RunResult> results;
  for (size_t index = 0; index < runners.size(); ++index)
    results.push_back(runners[index].result(entrants[index].timeout));
  return results;
}

}  // namespace allocswap
