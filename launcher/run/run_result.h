#pragma once

#include <memory>
#include <vector>

#include "launcher/launch/obstacle.h"
#include "launcher/run/load_report.h"
#include "launcher/run/monitor.h"
#include "support/curve.h"

namespace allocswap {

struct RunFailure {
  enum Kind {
    kStatus,
    kTimeout,
    kNotReady,
    kEndedBeforeReady,
    kEndedUnderLoad,
    kEndedWhileIdle,
    kLoadTimeout,
    kLoadStatus,
    kLoadErrors,
    kNoRequests,
    kNoMetric,
    kCheck
  };

  Kind kind;
  int wait_status = 0;
  double seconds = 0;
  std::string metric = {};
  double errors = 0;
};

// A server's memory over one run.
struct MemoryHistory {
  Curve curve;
  double load_start = 0, load_end = 0;  // On the curve's clock.
  enum Ending { kAsPlanned, kOutOfMemory, kInterrupted, kNotAllStarted } ending = kAsPlanned;
  bool is_soak = false;
};

// Where the stops of lockstep found the main thread. Those in a system call say nothing, and are left out.
struct PltSamples {
  int all = 0, in_plt = 0;

  void add(const PltSamples& more) {
    all += more.all;
    in_plt += more.in_plt;
  }
  [[nodiscard]] bool is_hot() const {
    constexpr int kMoreThanChance = 4;
    constexpr double kLeastShare = 0.02;
    return in_plt >= kMoreThanChance && in_plt > kLeastShare * all;
  }
  // Stops land where the processor waits, so +direct can gain three times the share that they show.
  [[nodiscard]] bool is_cold() const {
    constexpr int kEnough = 400;
    constexpr double kLargestShare = 0.004;
    return all >= kEnough && in_plt < kLargestShare * all;
  }
};

// What a run made, by name: each file under its path, and these two.
using Digests = std::map<std::string, uint64_t>;
inline constexpr const char *kStdout = "stdout", *kOutputOfCheck = "the output of --check";

struct RunResult {
  // For a server, the times and printed figures are the means of its loads, and `use` is of its whole life.
  double seconds = 0;
  double span_seconds = 0;  // From its start to its end, with the stops of lockstep.
  ResourceUse use;
  double mean_bytes = 0;
  double held_bytes = 0;  // A server's memory after idling; otherwise the mean.
  std::vector<double> metrics;
  std::shared_ptr<const MemoryHistory> history;
  LoadReport load;  // Its errors are those of all the loads.
  size_t loads = 1;
  size_t whole_loads = 1;  // Those that its latency is the mean of.
  double cpu_seconds_under_load = NAN;

  int wait_status = 0;
  std::optional<RunFailure> failure;  // Never kStatus: whether a status is a failure is judged later.
  std::string log;                    // Its last lines.
  uint64_t output_hash = 0;
  Digests outputs;  // Those that are to be compared.
  int check_status = 0;

  std::optional<SideEffect> side_effect;
  double idle_share = 0;                     // NaN if it was too short to tell.
  int most_processes = 1, most_threads = 1;  // Threads that wanted a processor at one time.
  bool left_running = false;                 // Some process outlived the command.
  bool read_from_disk = false, waited_for_disk = false;
  PltSamples plt;

  // From a run that was sampled closely, or counted.
  std::string busiest_program;
  bool busiest_has_file = false;
  std::map<std::string, std::string> served_by;  // The title of each allocator, by its path.
  // From a traced run: the files that it wrote and left, and how many more there was no room for.
  std::optional<Strings> written_files;
  size_t unlisted_files = 0;

  // From a counted run.
  std::shared_ptr<const RunSummary> summary;
  std::optional<Obstacle> obstacle;

  std::vector<RunResult> parts;  // With several inputs, a run is one of each.

  [[nodiscard]] bool is_soak() const { return history && history->is_soak; }
  [[nodiscard]] bool ended_by(MemoryHistory::Ending ending) const {
    return history && history->ending == ending;
  }
};

}  // namespace allocswap
