#include "launcher/cli/comparison_session.h"

#include <algorithm>

#include "launcher/backend/huge_page_mode.h"
#include "launcher/backend/packages.h"
#include "launcher/compare/interruption.h"
#include "launcher/compare/report.h"
#include "launcher/process/signal_relay.h"
#include "profiler/analysis/profile_file.h"
#include "profiler/analysis/symbolizer.h"
#include "support/error.h"
#include "support/escape.h"

namespace allocswap {
namespace {

std::string format_metric(double value) {
  return value >= 1000 ? format_count(value) : format_fixed(value, value >= 10 ? 1 : 3);
}

std::vector<Measure> server_measures(const ServerOptions& server) {
  std::vector<Measure> measures;
  for (const LoadMetric& metric : server.metrics) {
    measures.push_back({metric.name, metric.higher_is_better, format_metric,
                        [index = measures.size()](const RunResult& run) { return run.metrics.at(index); }});
  }
  if (measures.empty()) measures.push_back(kTime);
  measures.insert(measures.end(), {kCpuTime, kHeldMemory});
  return measures;
}

std::string file_name_for(const Row& row, size_t index) {
  if (row.variant.is_other_command) return cat("vs-", index, ".profile");
  return cat(row.variant.spec.is_path() ? cat(index, "-") : "", base_name(row.variant.name).substr(0, 200),
             ".profile");
}

}  // namespace

std::vector<Library> default_libraries(Strings& notes) {
  std::vector<Library> libraries;
  for (const Description* description : all_backends()) {
    if (!description->compared_by_default) continue;
    if (auto library = find_installed(*description)) {
      libraries.push_back(std::move(*library));
    } else {
      notes.push_back(cat(description->name, " is not installed: ", install_hint(*description)));
    }
  }
  return libraries;
}

ComparisonSession::ComparisonSession(const ComparisonRequest& request)
    : request_(request), executor_(request.execution) {
  comparison.rows.push_back({{std::string(Spec::kStock), request.command}});
  comparison.precision = request.precision;
  comparison.machine_returns_huge_pages = kernel_returns_free_huge_pages();
  comparison.is_server = request.execution.is_server();
  if (comparison.is_server) comparison.measures = server_measures(request.execution.server);
  if (executor_.input().left_a_pipe_unread()) {
    comparison.notes.emplace_back("Stdin is a pipe, and was left unread; --input - gives it to every run.");
  }
  Strings inputs = request.command;
  inputs.push_back(request.execution.input);
  inputs.insert(inputs.end(), request.other_inputs.begin(), request.other_inputs.end());
  for (const Export& wanted : request.exports) {
    OutputFile output(wanted.path, inputs);
    if (std::any_of(outputs_.begin(), outputs_.end(),
                    [&](const OutputFile& other) { return output.is_same_as(other); })) {
      fail("two exports name '", wanted.path, "'; give each a file of its own");
    }
    stdout_is_taken_ = stdout_is_taken_ || output.is_stdout();
    outputs_.push_back(std::move(output));
  }
  const std::string& folder = request.profile_folder;
  if (!folder.empty() && (!make_directories(folder) || access(cat(folder, "/.").c_str(), W_OK) != 0)) {
    fail_with_errno("--profile: cannot write in '", folder, "'");
  }
  // --setup may be what builds the program.
  if (request.execution.setup.empty()) inspect_target(request.command);
}

void ComparisonSession::add_spec(const Spec& spec) {
  const auto is_same = [&](const Row& row) {
    return !row.variant.is_other_command && row.variant.name == spec.text();
  };
  if (std::any_of(comparison.rows.begin(), comparison.rows.end(), is_same)) return;
  // What stock is depends on the program, which --setup may have yet to build.
  const bool can_check = !spec.is_stock() || request_.execution.setup.empty();
  Target target;
  if (spec.is_stock() && can_check)
    target.linked_allocator = inspect_target(request_.command).linked_allocator;
  for (const std::string& note : can_check ? prepare_launch(spec, target).notes : Strings()) {
    if (const std::string sentence = cat("Note: ", note, "."); !contains(comparison.notes, sentence))
      comparison.notes.push_back(sentence);
  }
  comparison.rows.push_back({{spec.text(), request_.command, spec}});
}

void ComparisonSession::show_progress(const Race& race, std::string_view activity) {
  if (!progress_.is_drawn()) return;
  const RaceOptions& options = request_.race;
  if (options.runs > 0)
    return progress_.show(static_cast<double>(comparison.rounds) / static_cast<double>(options.runs),
                          activity);
  progress_.show(race.elapsed() / options.budget,
                 cat(format_duration(std::max(options.budget - race.elapsed(), 0.0)), " left, ",
                     describe_leader(), activity));
}

int ComparisonSession::run(const std::function<void(Race&)>& measure,
                           const std::function<Advice()>& conclude) {
  const RaceOptions& options = request_.race;
  const std::string opening = cat("Running this command many times, ",
                                  options.runs > 0 ? cat("in ", options.runs, " rounds")
                                                   : cat("for up to ", format_duration(options.budget)),
                                  ": ", printable(shell_join(request_.command)), "\n");
  (stdout_is_taken_ ? print_to_stderr : print)(opening);
  watch_for_interruptions();
  int ending_signal = 0;
  std::optional<Error> failure;
  const auto attempt = [&](const std::function<void()>& step) {
    try {
      step();
    } catch (const Interrupted& interruption) {
      ending_signal = interruption.signal;
    } catch (const Error& error) {
      if (!failure) failure = error;
    }
    progress_.clear();
  };
  attempt([&] {
    until_not_suspended(executor_, [&] { executor_.run_hook("--setup", request_.execution.setup); });
    Race race(comparison, executor_, options, std::random_device()(),
              [&](std::string_view activity) { show_progress(race, activity); });
    measure(race);
  });
  comparison.interrupted = ending_signal != 0 || failure;
  if (!comparison.interrupted) attempt([&] { save_profiles(); });
  forget_interruption();
  attempt([&] {
    until_not_suspended(executor_, [&] { executor_.run_hook("--cleanup", request_.execution.cleanup); });
  });
  if (!failure || comparison.rounds > 0) report(conclude());
  if (failure) throw Error(failure->what(), failure->exit_code());
  if (ending_signal != 0) act_on_signal(ending_signal);
  return 0;
}

void ComparisonSession::save_profiles() {
  if (request_.profile_folder.empty()) return;
  // Symbols are read last: they make us large, and a run's peak memory starts from its spawner's size.
  std::vector<std::tuple<std::string, Snapshot, RunSummary>> recorded;
  for (size_t index = 0; index < comparison.rows.size(); ++index) {
    const Row& row = comparison.rows[index];
    if (row.disqualified || row.runs.empty()) continue;
    progress_.show(1, cat("profiling ", row.variant.name));
    until_not_suspended(executor_, [&] {
      Recording recording(recording::Mode::kSample, shell_join(row.variant.command), row.variant.spec.text());
      const RunResult result =
          executor_.run_recorded({&row.variant, 0, 20 * row.expected_seconds + 10}, recording, true);
      RunSummary summary = *result.summary;
      if (!result.failure.empty()) {
        summary.notes.push_back(
            cat("This profile of ", row.variant.name, " is partial: the run ", result.failure, "."));
        comparison.notes.push_back(summary.notes.back());
      }
      recorded.emplace_back(file_name_for(row, index), recording.read(Detail::kSites), summary);
    });
  }
  Symbolizer symbolizer;
  for (const auto& [name, snapshot, summary] : recorded) {
    OutputFile(cat(request_.profile_folder, "/", name), {}, OutputFile::kPrivate)
        .write(encode_profile(symbolizer.make_profile(snapshot, summary)));
  }
  comparison.notes.push_back(cat("Saved ", plural(recorded.size(), "profile"), " in ",
                                 request_.profile_folder, ", for 'allocswap report'."));
}

// One output that fails must not cost the others.
void ComparisonSession::report(const Advice& advice) {
  const int descriptor = stdout_is_taken_ ? STDERR_FILENO : STDOUT_FILENO;
  Strings problems;
  if (!write_all(descriptor, comparison_text(comparison, advice, Style::of(descriptor))) && errno != EPIPE) {
    problems.push_back(cat("cannot print the report: ", std::strerror(errno)));
  }
  for (size_t index = 0; index < outputs_.size(); ++index) {
    try {
      outputs_[index].write(request_.exports[index].write(comparison, advice));
    } catch (const Error& error) {
      problems.emplace_back(error.what());
    }
  }
  if (!problems.empty()) fail(join(problems, "\n"));
}

}  // namespace allocswap
