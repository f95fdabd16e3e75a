#include "launcher/compare/process_executor.h"

#include <algorithm>
#include <cmath>

#include "launcher/compare/interruption.h"
#include "launcher/compare/timed_run.h"
#include "launcher/process/run_summary.h"
#include "support/error.h"

namespace allocswap {
namespace {

constexpr size_t kStackPage = 4096;

// Empty if the spec's allocator served the program. A shell or another wrapper that took the preload
// proves nothing, so the work must have been done by a process that we saw.
std::string why_not_swapped(const Launch& launch, const Spec& spec, const RunSummary& summary,
                            const RunResult& run) {
  const std::string& busiest = run.busiest_program;
  if (spec.is_stock()) return "";
  uint64_t served = 0;
  uint64_t others = 0;
  std::string other_allocator;
  for (const ProcessSummary& process : summary.processes) {
    if (process.allocator == process.program && process.program == busiest)
      return cat("'", busiest, "' has its own malloc built in");
    const bool is_ours = real_path(process.allocator) == launch.library->real_path;
    (is_ours ? served : others) += process.counts.allocations() + 1;
    if (!is_ours) other_allocator = process.allocator;
  }
  if (others > served) return cat("its calls went to ", other_allocator);
  if (served == 0) return "no process took the preload";
  const auto is_busiest = [&](const ProcessSummary& process) { return process.program == busiest; };
  // One that was started as another user has the preload, but cannot open the recording.
  if (busiest.empty() || run.busiest_is_preloaded ||
      std::any_of(summary.processes.begin(), summary.processes.end(), is_busiest))
    return "";
  return cat("'", busiest,
             "' did the work without the preload: it is static, or a wrapper cleared the environment");
}

}  // namespace

const ProcessExecutor::Prepared& ProcessExecutor::prepared(const Variant& variant) {
  const std::pair key{variant.spec.text(), variant.command};
  if (!prepared_.contains(key)) {
    Target target = inspect_target(variant.command);
    Launch launch = prepare_launch(variant.spec, target);
    prepared_.emplace(key, Prepared{std::move(target), std::move(launch)});
  }
  return prepared_.at(key);
}

// The environment's length moves the stack, which can change a program's speed by itself. So within a
// round all variants start at the same offset in a page, and from round to round that offset varies.
KeepRequest ProcessExecutor::request_for(Command command, const Descriptor& input) const {
  size_t length = 0;
  for (const std::string& entry : command.environment) length += entry.size() + 1 + sizeof(char*);
  command.environment.push_back(
      cat("ALLOCSWAP_PADDING=", std::string((padding_ - length) % kStackPage, '.')));
  return {.command = std::move(command), .input = input.get(), .cpus = options_.cpus};
}

void ProcessExecutor::begin_round() { padding_ = random_(); }

void ProcessExecutor::sit_out() { suspended_ += sit_out_suspension(); }

void ProcessExecutor::run_hook(std::string_view option, const std::string& line) {
  if (line.empty()) return;
  hooks_with_daemons_.remove_if([](const KeptRun& hook) { return hook.is_all_over(); });
  std::list<KeptRun> hook;
  KeptRun& run = hook.emplace_back(KeepRequest{
      .command = Command::shell(line), .log_stdout = true, .spare_daemons = true, .sample_interval = 1});
  run.resume();
  wait_for_end(run, INFINITY);
  if (run.left_daemons()) return hooks_with_daemons_.splice(hooks_with_daemons_.end(), hook);
  const RunResult result = collect(run);
  if (result.wait_status != 0) {
    fail("the ", option, " command failed with ", describe_status(result.wait_status),
         "; add '|| true' if that is fine\n", result.log);
  }
}

RunResult ProcessExecutor::run_one(const KeepRequest& request, double timeout) const {
  return options_.is_server() ? run_server(request, options_.server, timeout) : run_to_end(request, timeout);
}

RunResult ProcessExecutor::run_alone(const Entrant& entrant, Watch watch) {
  const Variant& variant = *entrant.variant;
  if (watch == Watch::kCalls)
    return run_recorded(entrant, Recording(recording::Mode::kCount, "", variant.spec.text()), false);
  const auto& [target, launch] = prepared(variant);
  run_hook("--prepare", options_.prepare);
  const Descriptor input = input_.open();
  KeepRequest request = request_for(launch.command(target), input);
  request.trace = watch == Watch::kSideEffects;
  return run_one(request, entrant.timeout);
}

RunResult ProcessExecutor::run_recorded(const Entrant& entrant, const Recording& recording, bool sample) {
  const Variant& variant = *entrant.variant;
  const Target& target = prepared(variant).target;
  const Launch launch =
      prepare_launch(variant.spec, target, {.recording = recording.address(), .sample = sample});
  run_hook("--prepare", options_.prepare);
  const Descriptor input = input_.open();
  KeepRequest request = request_for(launch.command(target), input);
  request.sample_closely = true;
  RunResult result = run_one(request, entrant.timeout);
  auto summary = std::make_shared<RunSummary>(summarise(recording.read(Detail::kProcesses)));
  summary->use = result.use;
  summary->exit_code = exit_code_of(result.wait_status);
  result.not_swapped = why_not_swapped(launch, variant.spec, *summary, result);
  result.summary = std::move(summary);
  return result;
}

std::vector<RunResult> ProcessExecutor::run_in_lockstep(const std::vector<Entrant>& entrants) {
  std::vector<Descriptor> inputs;
  std::vector<KeepRequest> requests;
  for (const Entrant& entrant : entrants) {
    run_hook("--prepare", options_.prepare);
    const auto& [target, launch] = prepared(*entrant.variant);
    requests.push_back(request_for(launch.command(target), inputs.emplace_back(input_.open())));
    requests.back().sample_interval *= static_cast<double>(entrants.size());
  }
  return run_in_turns(requests, entrants, options_.slice);
}

}  // namespace allocswap
