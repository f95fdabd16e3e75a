#pragma once

#include "launcher/run/server.h"

namespace allocswap {

// One run of the load against a server. It may be paused, and then only its turns count.
class Load {
 public:
  Load(Server& server, double timeout) : server_(server), run_(server.load_plan()), timeout_(timeout) {}

  // False once it has ended or timed out, or the server has died.
  bool is_active();
  void resume();
  void wait(double seconds);
  void pause();
  // Gives its times, what it printed, and the server's CPU time since it was made. If it went wrong, the
  // server has a failure.
  RunResult finish(const PrintedMetrics& metrics);
  [[nodiscard]] double last_seen_running() const { return seen_; }
  [[nodiscard]] bool has_begun() const { return turns_ > 0; }

 private:
  void count_until(double moment) { seconds_ += moment - std::exchange(seen_, moment); }

  Server& server_;
  MonitoredRun run_;
  double timeout_;
  double cpu_before_ = server_.cpu_seconds();
  double began_ = 0, seen_ = 0, seconds_ = 0;
  size_t turns_ = 0;
  bool ended_ = false, was_paused_ = false;
};

// The mean of one server's loads.
RunResult mean_of_loads(const std::vector<RunResult>& loads);

}  // namespace allocswap
