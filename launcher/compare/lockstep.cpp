#include "launcher/compare/lockstep.h"

#include <sys/uio.h>

#include <algorithm>
#include <deque>

#include "launcher/compare/timed_run.h"
#include "support/clock.h"
#include "support/error.h"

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
    RunResult finished = collect_timed(run, seconds, ended ? std::nullopt : std::optional(timeout));
    finished.stops = stops;
    finished.stops_in_plt = stops_in_plt;
    return finished;
  }

  KeptRun run;
  double seconds = 0;
  int stops = 0, stops_in_plt = 0;
  bool ended = false;
  bool active = true;
};

}  // namespace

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
