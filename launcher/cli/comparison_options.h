// The command line that `compare` and `tune` share.
#pragma once

#include "launcher/cli/options.h"
#include "launcher/compare/advice.h"
#include "launcher/compare/process_executor.h"
#include "launcher/compare/race.h"

namespace allocswap {

struct Export {
  std::string path;
  std::string (*write)(const Comparison&, const Advice&);
};

struct ComparisonRequest {
  Strings command;
  Strings other_inputs;  // Words that may name files, which no export may replace.
  std::vector<Spec> specs;
  RaceOptions race;
  ExecutionOptions execution;
  double precision = 0.01;
  bool direct = false;
  std::string profile_folder;
  std::vector<Export> exports;
};

// Parses `arguments` by `usage`, to which it adds the shared options.
ComparisonRequest parse_comparison_request(Usage usage, const Strings& arguments, double default_budget);

}  // namespace allocswap
