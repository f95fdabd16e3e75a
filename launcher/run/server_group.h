// One round of servers: start them all, move the load between them, let them idle, and stop them.
#pragma once

#include <functional>

#include "launcher/run/load_plan.h"
#include "launcher/run/server.h"

namespace allocswap {

// Each plan's timeout is for one load. `on_soak` is called now and then during a soak. An
// interrupted soak returns what it has, and leaves the interruption pending.
std::vector<RunResult> run_servers(const std::vector<RunPlan>& servers, const LoadPlan& plan,
                                   const ServerOptions& options, const PrintedMetrics& metrics,
                                   const std::function<void()>& on_soak = {});

}  // namespace allocswap
