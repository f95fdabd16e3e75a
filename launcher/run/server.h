// The life of one server, from its start to its stop.
#pragma once

#include <memory>

#include "launcher/memory/totals.h"
#include "launcher/run/monitored_run.h"
#include "launcher/run/printed_metric.h"
#include "launcher/system/scratch_folder.h"

namespace allocswap {

struct Readiness {
  enum Kind { kTcp, kLog, kCommand } kind = kTcp;
  int port = 0;
  std::string text;
  std::shared_ptr<const re2::RE2> pattern;

  static Readiness parse(const std::string& text);
};

struct ServerOptions {
  std::string load, check;
  std::string ready;  // As Readiness reads it, once it has been expanded.
  double ready_timeout = 30;
  double idle = 0;
  int stop_signal = SIGTERM;
  double stop_timeout = 60;
  // Each server then has a port and a folder of its own, and `prepare` runs before it starts.
  bool side_by_side = false;
  std::string prepare;
};

inline constexpr std::string_view kPortPlaceholder = "{port}", kFolderPlaceholder = "{dir}";
// A shell's own ${port} is no placeholder, and stays.
std::string expand_placeholder(std::string_view text, std::string_view placeholder, std::string_view value);
bool has_placeholder(std::string_view text, std::string_view placeholder);

// A fault that may be the variant's becomes its `failure`. One that must end the comparison, such as a busy
// port or a server that had to be killed, is thrown.
class Server {
 public:
  Server(RunPlan plan, const ServerOptions& options);

  // Starts it again if someone else took its port.
  void await_readiness();
  // Fills in its port and its folder.
  [[nodiscard]] std::string expand(std::string_view text) const;
  // A plan for one load against it.
  [[nodiscard]] RunPlan load_plan() const;
  [[nodiscard]] const std::string& load_line() const { return options_.load; }
  // False once it has failed. If it ends within `seconds`, that is a failure of this kind.
  bool survives(double seconds, RunFailure::Kind kind);
  [[nodiscard]] double cpu_seconds() { return run_->cpu_seconds(); }
  [[nodiscard]] double resident_bytes() { return allocswap::resident_bytes(run_->members()); }
  // Waits until none of its threads is running. Returns the last moment at which one was seen to, or 0.
  double await_rest();
  void ask_to_stop();
  // Waits for that. It puts its memory, on the monotonic clock, in `history`.
  RunResult finish(MemoryHistory& history);

  std::optional<RunFailure> failure;

 private:
  void start();
  [[nodiscard]] bool is_ready() const;
  bool has_lost_its_port();

  RunPlan plan_;
  const ServerOptions& options_;
  int port_ = 0;
  Readiness ready_;
  double started_ = 0;
  bool died_ = false, never_rests_ = false;
  // In this order, so that the folder goes last.
  std::optional<ScratchFolder> folder_;
  std::unique_ptr<MonitoredRun> daemons_of_prepare_;
  std::optional<MonitoredRun> run_;
};

}  // namespace allocswap
