#pragma once

#include "launcher/cli/comparison_options.h"
#include "launcher/measure/screen.h"
#include "support/output_file.h"
#include "support/terminal.h"

namespace allocswap {

// All that surrounds the measuring in `compare` and `tune`: checks, hooks, progress, the report.
class ComparisonSession {
 public:
  // Checks the outputs, before anything runs.
  explicit ComparisonSession(const ComparisonRequest& request);

  // The installed allocators that are compared by default. Takes note of those that are missing.
  std::vector<Library> default_libraries();
  // Takes note if the library uses huge pages unasked.
  void note_pages(const std::string& backend, const Library& library);
  // Fails if the spec is bad, and keeps its notices for the report. A repeat adds nothing.
  void add_spec(const Spec& spec);
  void add_variant(Variant variant) { variants_.push_back(std::move(variant)); }
  [[nodiscard]] size_t variants() const { return variants_.size(); }
  // Decides among the candidates, and then reports, after Ctrl-C too. Returns the exit code.
  int run(const std::function<Candidates(Log&, Workload&)>& find_candidates);

  Setup setup;

 private:
  void measure(Log& log, const std::function<Candidates(Log&, Workload&)>& find_candidates);
  void save_profiles(Log& log);
  void report(const Comparison& comparison);

  std::vector<Variant> variants_;
  const ComparisonRequest& request_;
  std::vector<OutputFile> outputs_;
  int report_descriptor_ = STDOUT_FILENO;
  ProcessExecutor executor_;
  ProgressBar progress_;
};

}  // namespace allocswap
