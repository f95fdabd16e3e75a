#pragma once

#include <list>
#include <map>
#include <random>

#include "launcher/launch/launch.h"
#include "launcher/run/input.h"
#include "launcher/run/lockstep.h"
#include "launcher/run/output_files.h"
#include "launcher/run/rested_machine.h"
#include "launcher/run/server.h"
#include "launcher/system/control_group.h"
#include "launcher/workload/executor.h"
#include "profiler/recording/recording.h"
#include "support/clock.h"

namespace allocswap {

struct ExecutionOptions {
  std::string setup, prepare, cleanup, check, input;
  bool compares_output = true;
  std::optional<cpu_set_t> cpus;
  double slice = kDefaultSlice;
  PrintedMetrics metrics;
  ServerOptions server;

  [[nodiscard]] bool is_server() const { return !server.load.empty(); }
};

// Runs real processes.
class ProcessExecutor : public Executor {
 public:
  ProcessExecutor(ExecutionOptions options, std::shared_ptr<const ReplayedInput> input)
      : options_(std::move(options)), input_(std::move(input)) {}

  RunResult run_alone(const Entrant& entrant, Watch watch) override;
  std::vector<RunResult> run_in_lockstep(const std::vector<Entrant>& entrants) override;
  std::vector<RunResult> run_side_by_side(const std::vector<Entrant>& entrants, const LoadPlan& loads,
                                          const std::function<void()>& on_soak) override;
  std::optional<Obstacle> known_obstacle(const Variant& variant) override;
  std::string own_backend(const Variant& variant) override;
  void begin_round() override;
  [[nodiscard]] double clock() const override { return now() - suspended_; }
  void sit_out() override;
  [[nodiscard]] double memory_to_spare() const override {
    return parameters::kShareOfFreeMemory * available_memory();
  }
  [[nodiscard]] double processors_allowed() const override { return cpu_quota(); }

  // One untimed run under `recording`.
  RunResult run_recorded(const Entrant& entrant, const Recording& recording, bool sample, bool trace = false);
  // Runs --setup, --prepare or --cleanup, if it is set. Fails if the command does. A daemon that it
  // starts lives as long as we do.
  void run_hook(std::string_view option, const std::string& line);
  [[nodiscard]] const ExecutionOptions& options() const { return options_; }

 private:
  struct Prepared {
    Target target;
    Launch launch;
  };

  const Prepared& prepared(const Variant& variant);
  // Runs --prepare. `input` must outlive the run.
  RunPlan prepare_run(const Entrant& entrant, const Launch& launch, Descriptor& input);
  void add_proof(const Entrant& entrant, RunResult& result);
  [[nodiscard]] RestedMachine rest(double seconds) const;
  void add_stdout(RunResult& result) const;
  RunResult run_one(const Entrant& entrant, const RunPlan& plan);
  std::vector<RunResult> run_all(
      const std::vector<Entrant>& entrants,
      const std::function<std::vector<RunResult>(const std::vector<RunPlan>&)>& run);

  ExecutionOptions options_;
  std::shared_ptr<const ReplayedInput> input_;
  OutputFiles output_files_;  // Those of stock's traced run.
  std::map<std::pair<std::string, Strings>, Prepared> prepared_;
  std::list<std::unique_ptr<MonitoredRun>> hooks_with_daemons_;
  std::mt19937 random_{std::random_device()()};
  size_t padding_ = 0;
  double suspended_ = 0;
};

}  // namespace allocswap
