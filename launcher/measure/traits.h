// What the engine must know of a kind of workload. It never asks which kind that is.
#pragma once

#include <set>

#include "launcher/measure/run_metric.h"
#include "launcher/run/load_plan.h"

namespace allocswap {

struct ServerTraits {
  LoadPlan loads;
  double idle = 0;
  bool has_own_ports = false;  // Each server has its own, and its own folder.
  bool are_together = false;   // The servers of a round are up at the same time.
};

struct Traits {
  std::vector<RunMetric> metrics = {kTime};               // The first decides the verdicts.
  RunMetric memory = kMeanMemory;                         // What a goal of memory lowers.
  std::vector<RunMetric> weighed_memory = {kPeakMemory};  // Their mean is weighed against speed.
  std::optional<RunMetric> rate = {};  // It must hold up too, where the first metric could gain by waiting.
  bool is_timed_whole = true;          // From its process's start to its end.
  bool is_timed_warm = false;          // Its heap has been touched by then, and no run sees another's files.
  bool has_fixed_length = false;       // So far as is known. A faster variant then does more.
  bool rows_share_time = false;        // A round of many takes hardly longer than one of two.
  size_t seats = 0;                    // If rounds are few and long: how many rows each should have.
  std::string own_backend = "glibc";
  std::optional<ServerTraits> server = {};  // For the report.
};

// What stock does by itself, and so no variant is blamed for.
struct Quirks {
  std::set<std::string> varying_outputs;
  bool status_varies = false, page_lengths_vary = false, has_load_errors = false;

  bool operator==(const Quirks&) const = default;
};

}  // namespace allocswap
