// Runs variants. The scheduling and the statistics see only this, so tests can simulate the runs.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "launcher/backend/spec.h"
#include "launcher/process/keeper.h"

namespace allocswap {

// One row of a comparison: a spec for the command, or another command.
struct Variant {
  std::string name;
  Strings command;
  Spec spec = {};
  bool is_other_command = false;
};

// A server's memory over one run.
struct MemoryHistory {
  std::vector<MemoryPoint> curve;
  bool growing = false;  // When the load ended.
};

struct RunResult {
  double seconds = 0;  // For a server, the load's time. `use` is then the server's.
  ResourceUse use;
  double mean_bytes = 0;
  double held_bytes = 0;  // A server's memory after idling; otherwise the mean.
  std::vector<double> metrics;
  std::shared_ptr<const MemoryHistory> history;

  int wait_status = 0;
  std::string failure;  // Other than the exit status: "timed out after 10 s".
  std::string log;      // Its last lines.
  uint64_t output_hash = 0;

  std::string lockstep_obstacle;  // As in "writes /tmp/x".
  double idle_share = 0;
  int most_processes = 1, most_threads = 1;  // Threads that wanted a processor at one time.
  int stops = 0, stops_in_plt = 0;

  // From a counted run.
  std::shared_ptr<const RunSummary> summary;
  std::string busiest_program;
  bool busiest_is_preloaded = false;
  std::string not_swapped;
};

enum class Watch { kNothing, kCalls, kSideEffects };

struct Entrant {
  const Variant* variant;
  double expected_seconds;
  double timeout;
};

class Executor {
 public:
  virtual ~Executor() = default;

  // Both may throw Interrupted or Suspended, and then leave nothing running.
  virtual RunResult run_alone(const Entrant& entrant, Watch watch) = 0;
  virtual std::vector<RunResult> run_in_lockstep(const std::vector<Entrant>& entrants) = 0;
  // Why the variant cannot take effect, if that is known without running it.
  virtual std::string known_obstacle(const Variant& variant) = 0;
  virtual void begin_round() = 0;
  // Seconds, without the time that we spent suspended.
  [[nodiscard]] virtual double clock() const = 0;
  virtual void sit_out() = 0;
  [[nodiscard]] virtual double memory_to_spare() const = 0;
  [[nodiscard]] virtual double processors_allowed() const = 0;
};

}  // namespace allocswap
