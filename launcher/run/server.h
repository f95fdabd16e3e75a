// One run of a server: start it, load it, let it idle, stop it.
#pragma once

#include <memory>

#include "launcher/run/printed_metric.h"

namespace allocswap {

struct Readiness {
  enum Kind { kTcp, kLog, kCommand } kind = kTcp;
  int port = 0;
  std::string text;
  std::shared_ptr<const re2::RE2> pattern;

  static Readiness parse(const std::string& text);
};

struct ServerOptions {
  std::string load;
  std::optional<Readiness> ready;
  double ready_timeout = 30;
  double idle = 0;
  int stop_signal = SIGTERM;
  double stop_timeout = 60;
};

// A fault that may be the variant's comes back as the result's `failure`. One that must end the
// comparison, such as a busy port or a server that had to be killed, is thrown. The plan's timeout is for the
// load.
RunResult run_server(RunPlan server, const ServerOptions& options, const PrintedMetrics& metrics);

}  // namespace allocswap
