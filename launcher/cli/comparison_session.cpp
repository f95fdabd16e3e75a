#include "launcher/cli/comparison_session.h"

#include <algorithm>

#include "launcher/measure/decide.h"
#include "launcher/report/comparison.h"
#include "launcher/system/huge_page_mode.h"
#include "launcher/system/interruption.h"
#include "launcher/system/signal_relay.h"
#include "profiler/analysis/symbolizer.h"
#include "profiler/format/profile_file.h"
#include "support/error.h"
#include "support/escape.h"

namespace allocswap {
namespace {

WorkloadRequest workload_of(const ComparisonRequest& request) {
  WorkloadRequest workload = request.workload;
  for (const PrintedMetric& metric : request.execution.metrics) {
    workload.printed_metrics.push_back(
        {metric.name, RunMetric::kPrinted,
         [index = workload.printed_metrics.size()](const RunResult& run) { return run.metrics.at(index); },
         metric.higher_is_better});
  }
  return workload;
}

std::string file_name_for(const Row& row, size_t index) {
  if (row.variant.is_other_command) return cat("vs-", index, ".profile");
  return cat(row.variant.spec.is_path() ? cat(index, "-") : "", base_name(row.variant.name).substr(0, 200),
             ".profile");
}

}  // namespace

std::vector<Library> ComparisonSession::default_libraries() {
  setup.chose_its_own_specs = true;
  std::vector<Library> libraries;
  for (const Description* description : all_backends()) {
    if (!description->compared_by_default) continue;
    if (auto library = find_installed(*description)) {
      note_pages(std::string(description->name), *library);
      libraries.push_back(std::move(*library));
    } else {
      setup.missing_backends.push_back(description);
    }
  }
  return libraries;
}

ComparisonSession::ComparisonSession(const ComparisonRequest& request)
    : request_(request), executor_(request.execution) {
  add_variant({std::string(Spec::kStock), request.command});
  setup.goal = request.goal;
  setup.method = request.method;
  setup.huge_pages = {kernel_huge_page_mode(), {}, kernel_returns_free_huge_pages()};
  setup.left_a_pipe_unread = executor_.input().left_a_pipe_unread();

  Strings inputs = request.command;
  inputs.push_back(request.execution.input);
  inputs.insert(inputs.end(), request.other_inputs.begin(), request.other_inputs.end());
  for (const Export& wanted : request.exports) {
    OutputFile output(wanted.path, inputs);
    if (std::any_of(outputs_.begin(), outputs_.end(),
                    [&](const OutputFile& other) { return output.is_same_as(other); })) {
      fail("two exports name '", wanted.path, "'; give each a file of its own");
    }
    if (output.is_stdout()) report_descriptor_ = STDERR_FILENO;
    outputs_.push_back(std::move(output));
  }
  const std::string& folder = request.profile_folder;
  if (!folder.empty() && (!make_directories(folder) || access(cat(folder, "/.").c_str(), W_OK) != 0)) {
    fail_with_errno("--profile: cannot write in '", folder, "'");
  }
  // --setup may be what builds the program.
  if (request.execution.setup.empty()) inspect_target(request.command);
}

void ComparisonSession::note_pages(const std::string& backend, const Library& library) {
  if (library.description->page_modifiers(library.version(), setup.huge_pages.mode) == Strings{"nothp"})
    setup.huge_pages.backends_that_ask.push_back(backend);
}

void ComparisonSession::add_spec(const Spec& spec) {
  if (std::any_of(variants_.begin(), variants_.end(),
                  [&](const Variant& known) { return known.name == spec.text(); }))
    return;
  // What stock is depends on the program, which --setup may have yet to build.
  const bool can_check = !spec.is_stock() || request_.execution.setup.empty();
  Target target;
  if (spec.is_stock() && can_check)
    target.linked_allocator = inspect_target(request_.command).linked_allocator;
  for (const Notice& notice : can_check ? prepare_launch(spec, target).notices : Notices())
    setup.notices.push_back(notice);
  if (!spec.is_stock()) note_pages(spec.backend, open_library(spec.backend));
  add_variant({spec.text(), request_.command, spec});
}

void ComparisonSession::measure(Log& log, const std::function<Candidates(Log&, Workload&)>& find_candidates) {
  const Comparison& comparison = log.comparison();
  bool has_told_the_plan = false;
  const auto show_progress = [&](double seconds_spent, double seconds_left, const Row* lone) {
    if (comparison.plan && !std::exchange(has_told_the_plan, true)) {
      progress_.clear();
      write_all(report_descriptor_, Style::of(report_descriptor_).paragraph(plan_line(comparison)));
    }
    const Method& method = comparison.method;
    progress_.show(method.runs > 0 && !is_soak(comparison)
                       ? static_cast<double>(comparison.rounds) / static_cast<double>(method.runs)
                       : seconds_spent / method.budget,
                   progress_line(comparison, seconds_left, lone));
  };
  executor_.until_not_suspended([&] { executor_.run_hook("--setup", request_.execution.setup); });
  const std::unique_ptr<Workload> workload =
      make_workload({log, executor_, workload_of(request_), std::random_device()(), show_progress});
  decide(log, *workload, [&] { return find_candidates(log, *workload); });
  throw_if_interrupted();
}

int ComparisonSession::run(const std::function<Candidates(Log&, Workload&)>& find_candidates) {
  constexpr size_t kRowsOfASearch = 5;
  if (!request_.profile_folder.empty())
    setup.method.runs_afterwards = setup.is_search ? kRowsOfASearch : variants_.size();
  Log log(setup);
  const Comparison& comparison = log.comparison();
  for (const Variant& variant : variants_) log.append(Entered{variant});
  write_all(report_descriptor_, opening_line(comparison));
  watch_for_interruptions();
  int stopped_by = 0;
  std::optional<Error> failure;
  const auto attempt = [&](const std::function<void()>& step) {
    try {
      step();
    } catch (const Interrupted& interruption) {
      stopped_by = interruption.signal;
    } catch (const BaselineFailed& failed) {
      failure.emplace(describe(failed, comparison));
    } catch (const FirstRunDiffers& runs) {
      failure.emplace(describe(runs, comparison));
    } catch (const Error& error) {
      if (!failure) failure = error;
    }
    progress_.clear();
  };
  attempt([&] { measure(log, find_candidates); });
  log.append(Ended{stopped_by != 0 || failure});
  if (!comparison.interrupted) attempt([&] { save_profiles(log); });
  forget_interruption();
  attempt([&] {
    executor_.until_not_suspended([&] { executor_.run_hook("--cleanup", request_.execution.cleanup); });
  });
  if (!failure || comparison.rounds > 0) report(comparison);
  if (failure) throw Error(failure->what(), failure->exit_code());
  if (stopped_by != 0) act_on_signal(stopped_by);
  return 0;
}

void ComparisonSession::save_profiles(Log& log) {
  if (request_.profile_folder.empty()) return;
  const Comparison& comparison = log.comparison();
  ProfilesSaved saved{request_.profile_folder, {}};
  // Symbols are read last: they make us large, and a run's peak memory starts from its spawner's size.
  std::vector<std::tuple<std::string, Snapshot, RunSummary>> recorded;
  for (size_t index = 0; index < comparison.rows.size(); ++index) {
    const Row& row = comparison.rows[index];
    if (row.is_disqualified() || row.runs.empty()) continue;
    progress_.show(1, row.variant.name);
    executor_.until_not_suspended([&] {
      Recording recording(recording::Mode::kSample, shell_join(row.variant.command), row.variant.spec.text());
      const RunResult result =
          executor_.run_recorded({&row.variant, 0, 20 * row.expected_seconds + 10}, recording, true);
      RunSummary summary = *result.summary;
      if (result.failure) {
        saved.failures.emplace(row.id, *result.failure);
        summary.notes.push_back(note_on_partial_profile(row, *result.failure));
      }
      recorded.emplace_back(file_name_for(row, index), recording.read(Detail::kSites), summary);
    });
  }
  Symbolizer symbolizer;
  for (const auto& [name, snapshot, summary] : recorded) {
    OutputFile(cat(request_.profile_folder, "/", name))
        .write(encode_profile(symbolizer.make_profile(snapshot, summary)));
  }
  log.append(saved);
}

// One output that fails must not cost the others.
void ComparisonSession::report(const Comparison& comparison) {
  Strings problems;
  if (!write_all(report_descriptor_, comparison_text(comparison, Style::of(report_descriptor_))) &&
      errno != EPIPE) {
    problems.push_back(cat("cannot print the report: ", std::strerror(errno)));
  }
  for (size_t index = 0; index < outputs_.size(); ++index) {
    try {
      outputs_[index].write(request_.exports[index].write(comparison));
    } catch (const Error& error) {
      problems.emplace_back(error.what());
    }
  }
  if (!problems.empty()) fail(join(problems, "\n"));
}

}  // namespace allocswap
