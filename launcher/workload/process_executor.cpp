#include "launcher/workload/process_executor.h"

#include <algorithm>
#include <cmath>

#include "launcher/run/run_summary.h"
#include "launcher/run/server_group.h"
#include "launcher/run/timed_run.h"
#include "launcher/system/interruption.h"
#include "profiler/analysis/costs.h"
#include "support/error.h"

namespace allocswap {
namespace {

// Empty if the spec's allocator served the program. A shell or another wrapper that took the preload
// proves nothing, so the work must have been done by a process that we saw.
std::optional<Obstacle> obstacle_seen(const std::optional<Library>& library, const RunSummary& summary,
                                      const RunResult& run) {
  const std::string& busiest = run.busiest_program;
  // One that was started as another user has the preload, but cannot open the recording.
  bool busiest_has_it = busiest.empty() || run.busiest_has_file;
  for (const LeftOutProgram& left : summary.left_out) {
    if (busiest.ends_with(left.program) && !busiest_has_it) return {{left.kind, busiest}};
  }
  uint64_t served = 0;
  uint64_t others = 0;
  std::string other_allocator;
  for (const ProcessSummary& process : summary.processes) {
    if (process.allocator == process.program && process.program == busiest)
      return {{Obstacle::kOwnMalloc, busiest}};
    const bool is_ours = !library || real_path(process.allocator) == library->real_path;
    (is_ours ? served : others) += process.counts.allocations() + 1;
    if (!is_ours) other_allocator = process.allocator;
    busiest_has_it |= process.program == busiest;
  }
  if (others > served) return {{Obstacle::kOtherAllocator, "", other_allocator}};
  if (served == 0) return {{Obstacle::kNoProcessTookIt}};
  if (!busiest_has_it) return {{Obstacle::kWorkerLacksIt, busiest}};
  return std::nullopt;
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

std::optional<Obstacle> ProcessExecutor::known_obstacle(const Variant& variant) {
  const Launch& launch = prepared(variant).launch;
  return launch.reaches_program() ? std::nullopt : launch.obstacle;
}

std::string ProcessExecutor::own_backend(const Variant& variant) {
  return stock_backend(prepared(variant).target);
}

// The environment's length moves the stack, which can change a program's speed by itself. So within a
// round all variants start at the same offset in a page, and from round to round that offset varies.
RunPlan ProcessExecutor::prepare_run(const Entrant& entrant, const Launch& launch, Descriptor& input) {
  if (!options_.server.side_by_side) run_hook("--prepare", options_.prepare);
  input = input_->open();
  Command command = launch.command(prepared(*entrant.variant).target);
  size_t length = 0;
  for (const std::string& entry : command.environment) length += entry.size() + 1 + sizeof(char*);
  command.environment.push_back(
      cat("ALLOCSWAP_PADDING=", std::string((padding_ - length) % processor::kSmallestPage, '.')));
  return {.command = std::move(command),
          .input = input.get(),
          .cpus = options_.cpus,
          .sample_closely = entrant.wants_proof,
          .wanted_file = launch.library ? launch.library->real_path : "",
          .timeout = entrant.timeout};
}

// The baseline's counted run has shown that a preload reaches the program, so it is enough to see the library
// there.
void ProcessExecutor::add_proof(const Entrant& entrant, RunResult& result) {
  const std::optional<Library>& library = prepared(*entrant.variant).launch.library;
  if (library && result.busiest_has_file) result.served_by = {{library->path, library->title()}};
}

void ProcessExecutor::begin_round() { padding_ = random_(); }

void ProcessExecutor::sit_out() { suspended_ += sit_out_suspension(); }

void ProcessExecutor::run_hook(std::string_view option, const std::string& line) {
  hooks_with_daemons_.remove_if([](const auto& hook) { return hook->is_all_over(); });
  if (auto hook = run_shell_hook(option, line)) hooks_with_daemons_.push_back(std::move(hook));
}

// After a shorter rest, the real job would find warm pages too.
RestedMachine ProcessExecutor::rest(double seconds) const {
  return {seconds,
          seconds >= parameters::kDefaultRest ? parameters::kShareForWarmPages * memory_to_spare() : 0};
}

void ProcessExecutor::add_stdout(RunResult& result) const {
  if (options_.compares_output && options_.metrics.empty()) result.outputs[kStdout] = result.output_hash;
}

RunResult ProcessExecutor::run_one(const Entrant& entrant, const RunPlan& plan) {
  if (options_.is_server()) return run_servers({plan}, {}, options_.server, options_.metrics)[0];
  output_files_.before_run();
  const RestedMachine rested = rest(entrant.rest);
  RunResult result = run_to_end(plan, options_.metrics);
  if (!entrant.variant->is_other_command && !result.failure) {
    if (result.written_files && options_.compares_output) output_files_ = OutputFiles(*result.written_files);
    result.outputs = output_files_.after_run();
    run_check(options_.check, result);
  }
  add_stdout(result);
  return result;
}

RunResult ProcessExecutor::run_alone(const Entrant& entrant, Watch watch) {
  if (watch.calls)
    return run_recorded(entrant, Recording(recording::Mode::kCount, "", entrant.variant->spec.text()), false,
                        watch.side_effects);
  Descriptor input;
  RunPlan plan = prepare_run(entrant, prepared(*entrant.variant).launch, input);
  plan.trace = watch.side_effects;
  RunResult result = run_one(entrant, plan);
  add_proof(entrant, result);
  return result;
}

RunResult ProcessExecutor::run_recorded(const Entrant& entrant, const Recording& recording, bool sample,
                                        bool trace) {
  const Spec& spec = entrant.variant->spec;
  const Launch launch = prepare_launch(spec, prepared(*entrant.variant).target,
                                       {.recording = recording.address(), .sample = sample});
  Descriptor input;
  RunPlan plan = prepare_run(entrant, launch, input);
  plan.sample_closely = true;
  plan.wanted_file = recording::kOwnLibraryPrefix;
  plan.trace = trace;
  RunResult result = run_one(entrant, plan);
  auto summary = std::make_shared<RunSummary>(summarise(recording.read(Detail::kProcesses)));
  add_resource_use(*summary, result.use, result.wait_status);
  result.obstacle = obstacle_seen(spec.is_stock() ? std::nullopt : launch.library, *summary, result);
  result.served_by = summary->allocator_titles;
  result.summary = std::move(summary);
  return result;
}

std::vector<RunResult> ProcessExecutor::run_all(
    const std::vector<Entrant>& entrants,
    const std::function<std::vector<RunResult>(const std::vector<RunPlan>&)>& run) {
  std::vector<Descriptor> inputs;
  std::vector<RunPlan> plans;
  for (const Entrant& entrant : entrants) {
    plans.push_back(prepare_run(entrant, prepared(*entrant.variant).launch, inputs.emplace_back()));
    plans.back().sample_interval *= static_cast<double>(entrants.size());
  }
  std::vector<RunResult> results = run(plans);
  for (size_t index = 0; index < results.size(); ++index) add_proof(entrants[index], results[index]);
  return results;
}

std::vector<RunResult> ProcessExecutor::run_in_lockstep(const std::vector<Entrant>& entrants) {
  std::vector<double> expected_seconds(entrants.size());
  std::transform(entrants.begin(), entrants.end(), expected_seconds.begin(),
                 std::mem_fn(&Entrant::expected_seconds));
  return run_all(entrants, [&](const auto& plans) {
    const RestedMachine rested = rest(entrants[0].rest);
    std::vector<RunResult> results = run_in_turns(plans, expected_seconds, options_.slice);
    for (RunResult& result : results) add_stdout(result);
    return results;
  });
}

std::vector<RunResult> ProcessExecutor::run_side_by_side(const std::vector<Entrant>& entrants,
                                                         const LoadPlan& loads,
                                                         const std::function<void()>& on_soak) {
  return run_all(entrants, [&](const auto& plans) {
    return run_servers(plans, loads, options_.server, options_.metrics, on_soak);
  });
}

}  // namespace allocswap
