// The monitor: a small process that owns one run. It is the command's parent, so no run inherits
// another's peak memory. It sits in a session of its own, and ends the whole tree when its
// channel to the launcher closes, so that even SIGKILL of the launcher leaves nothing behind.
#pragma once

#include <sched.h>

#include <array>
#include <atomic>
#include <cmath>
#include <csignal>
#include <optional>

#include "launcher/run/side_effects.h"
#include "launcher/system/spawn.h"
#include "profiler/format/summary.h"

namespace allocswap {

struct RunPlan {
  Command command;
  int input = -1;  // A descriptor for stdin, or -1 for none.
  int claim = -1;  // A descriptor that the monitor holds until the whole tree has ended.
  std::optional<cpu_set_t> cpus = std::nullopt;
  bool trace = false;
  bool log_stdout = false;       // Otherwise stdout is hashed, and only stderr is logged.
  bool sample_closely = false;   // Adds huge pages and the busiest program, at a cost.
  std::string wanted_file = {};  // What it then looks for among that program's mappings.
  bool spare_daemons = false;    // If the command succeeds, what it leaves runs on until it is abandoned.
  double timeout = INFINITY;     // The launcher keeps to this, since only it knows the run's own time.
  double sample_interval = 0.02;
  // How to end the command if it is abandoned. It is killed after the timeout. With no signal of its own, its
  // group gets the one that interrupted us, as it would from a terminal, or else SIGTERM.
  std::optional<int> stop_signal = std::nullopt;
  double stop_timeout = 5;
};

// Shared between the two. The launcher reads the plain fields only after the monitor has ended.
struct MonitorReport {
  std::atomic<pid_t> pid;
  std::array<std::atomic<pid_t>, 32> recent_members;
  std::atomic<uint64_t> logged_bytes;
  std::atomic<bool> tracing;
  std::atomic<int> interruption;  // The launcher's signal, or 0.

  int wait_status;
  ResourceUse use;
  double inherited_bytes;
  double mean_resident_bytes;
  uint64_t output_hash;
  int samples, idle_samples, disk_samples, most_processes, most_threads;
  bool left_its_group;
  bool busiest_has_file, left_running, read_from_disk;
  std::optional<SideEffect> side_effect;
  std::array<char, 256> busiest_program;
  size_t curve_size;
  std::array<std::pair<double, double>, 512> curve;  // The monotonic clock, and resident bytes.
  size_t unlisted_files;
  std::array<char, 1 << 20> written_files;  // Each path ends with a zero, and so does the list.
  std::array<char, 1 << 20> log;            // A ring.
};

// The monitor's whole life. It writes a byte to `channel` when the command waits at `gate`, and the
// command starts when a byte arrives there. It writes another if it spares daemons.
void monitor_run(const RunPlan& plan, int channel, int gate, MonitorReport& report);

}  // namespace allocswap
