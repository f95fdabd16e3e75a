// The command line that `compare` and `tune` share.
#pragma once

#include "launcher/cli/options.h"
#include "launcher/measure/comparison.h"
#include "launcher/workload/kinds.h"
#include "launcher/workload/process_executor.h"

namespace allocswap {

struct Export {
  std::string path;
  std::string (*write)(const Comparison&);
};

struct ComparisonRequest {
  Strings command;
  Strings other_inputs;  // Words that may name files, which no export may replace.
  std::vector<Spec> specs;
  Goal goal;
  bool goal_was_given = false;
  Method method;
  WorkloadRequest workload;
  ExecutionOptions execution;
  std::optional<bool> direct;
  std::string profile_folder;
  std::vector<Export> exports;
  std::string shell;

  // A line runs through the shell if the main command does, so that both pay for it.
  Strings command_for(const std::string& line);
};

// Parses `arguments` by `usage`, to which it adds the shared options.
ComparisonRequest parse_comparison_request(Usage usage, const Strings& arguments, double default_budget);

}  // namespace allocswap
