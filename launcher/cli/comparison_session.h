#pragma once

#include "launcher/cli/comparison_options.h"
#include "support/output_file.h"
#include "support/terminal.h"

namespace allocswap {

// All that surrounds the measuring in `compare` and `tune`: checks, hooks, progress, the report.
class ComparisonSession {
 public:
  // Checks the specs and the outputs, before anything runs.
  explicit ComparisonSession(const ComparisonRequest& request);

  // Fails if the spec is bad, and keeps its notes for the report. A repeat adds nothing.
  void add_spec(const Spec& spec);
  // Runs `measure`, and then reports what `conclude` makes of it, after Ctrl-C too. Returns the exit code.
  int run(const std::function<void(Race&)>& measure, const std::function<Advice()>& conclude);

  Comparison comparison;
  std::function<std::string()> describe_leader = [] { return ""; };

 private:
  void show_progress(const Race& race, std::string_view activity);
  void save_profiles();
  void report(const Advice& advice);

  const ComparisonRequest& request_;
  std::vector<OutputFile> outputs_;
  bool stdout_is_taken_ = false;
  ProcessExecutor executor_;
  ProgressBar progress_;
};

// The installed allocators that are compared by default. Adds a note for each that is missing.
std::vector<Library> default_libraries(Strings& notes);

}  // namespace allocswap
