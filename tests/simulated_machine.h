// Runs that take no time, on a machine with drift and outliers.
#pragma once

#include <cmath>
#include <functional>
#include <random>

#include "launcher/measure/decide.h"
#include "launcher/measure/screen.h"
#include "launcher/report/saved_rounds.h"
#include "launcher/workload/each_input.h"
#include "launcher/workload/kinds.h"
#include "support/quantity.h"

namespace allocswap::testing {

struct Truth {
  double seconds = 1;
  double bytes = 100.0 * kMiB;
  double faults_per_neighbour = 0;
  double cold_seconds = 0;  // Added in the rounds where the host has taken the free huge pages back.
  bool crashes = false;
  double rested_seconds = 0;  // Added after a rest.
};

class SimulatedMachine : public Executor {
 public:
  SimulatedMachine(uint64_t seed, std::function<Truth(const std::string&)> truth)
      : random_(seed), cold_rounds_(~seed), truth_(std::move(truth)) {}

  RunResult run_alone(const Entrant& entrant, Watch /*watch*/) override {
    return run_in_lockstep({entrant})[0];
  }

  // The machine's speed wanders. Runs in lockstep share it, and one run in twenty is disturbed.
  std::vector<RunResult> run_in_lockstep(const std::vector<Entrant>& entrants) override {
    if (clock_ > interrupt_at) throw Interrupted{SIGINT};
    drift_ = 0.8 * drift_ + 0.08 * normal_(random_);
    largest_group = std::max(largest_group, entrants.size());
    const double shared = huge_page_noise * normal_(cold_rounds_);
    const bool is_cold = cold_rounds_() % 2 == 0;
    std::vector<RunResult> results;
    clock_ += entrants[0].rest;
    for (const Entrant& entrant : entrants) {
      Truth truth = truth_(entrant.variant->name);
      if (factor) truth.seconds *= factor(entrant.variant->name, entrant.variant->command[0]);
      if (entrant.rest > 0) truth.seconds += truth.rested_seconds;
      RunResult& result = results.emplace_back();
      const double outlier = random_() % 20 == 0 && has_outliers ? 0.3 * std::abs(normal_(random_)) : 0;
      result.seconds = result.use.user_seconds =
          truth.seconds * std::exp(drift_ + noise * normal_(random_) + outlier +
                                   (entrant.variant->spec.huge_pages == true ? shared : 0));
      result.use.system_seconds = is_cold ? truth.cold_seconds : 0;
      result.seconds += result.use.system_seconds;
      result.wait_status = truth.crashes ? SIGSEGV : 0;
      result.use.peak_resident_bytes = result.held_bytes = result.mean_bytes = truth.bytes;
      result.use.minor_faults = 1000 + truth.faults_per_neighbour * static_cast<double>(entrants.size() - 1);
      result.plt = plt;
      result.served_by = {{"library", entrant.variant->name}};
      if (serves) {
        result.cpu_seconds_under_load = result.seconds;
        result.history =
            std::make_shared<MemoryHistory>(MemoryHistory{.curve = {{0}, {truth.bytes}}, .load_end = 1});
      }
      if (adjust) adjust(entrant.variant->name, result);
      clock_ += result.seconds;
    }
    return results;
  }

  // The loads of one start share its luck, so they are as noisy together as one is.
  std::vector<RunResult> run_side_by_side(const std::vector<Entrant>& entrants, const LoadPlan& loads,
                                          const std::function<void()>& /*on_soak*/) override {
    std::vector<RunResult> results = run_in_lockstep(entrants);
    for (const RunResult& result : results)
      clock_ += result.seconds * static_cast<double>(loads.warmups + loads.loads - 1);
    return results;
  }

  std::optional<Obstacle> known_obstacle(const Variant& variant) override {
    return is_tied && variant.spec.backend != own ? std::optional(Obstacle{Obstacle::kOwnApi}) : std::nullopt;
  }
  std::string own_backend(const Variant& /*variant*/) override { return own; }
  void begin_round() override {}
  [[nodiscard]] double clock() const override { return clock_; }
  void sit_out() override {}
  [[nodiscard]] double memory_to_spare() const override { return memory; }
  [[nodiscard]] double processors_allowed() const override { return processors; }

  std::string own = "glibc";
  bool has_outliers = true;
  bool is_tied = false;
  bool serves = false;
  std::function<void(const std::string& name, RunResult&)> adjust;
  std::function<double(const std::string& name, const std::string& input)> factor;  // Of its time.
  double interrupt_at = INFINITY;
  double noise = 0.01;         // Of one run.
  double huge_page_noise = 0;  // Of one round, for all runs on huge pages at once.
  double memory = 1e12;
  double processors = INFINITY;
  PltSamples plt;  // Of each run.
  size_t largest_group = 0;

 protected:
  std::mt19937_64 random_, cold_rounds_;
  std::normal_distribution<double> normal_;
  std::function<Truth(const std::string&)> truth_;
  double drift_ = 0, clock_ = 0;
};

inline Candidates as_listed(Log& log, Workload& /*workload*/) { return listed_candidates(log.comparison()); }

// A name that starts with "vs" is another command.
inline std::unique_ptr<Log> log_of(
    SimulatedMachine& machine, const Setup& setup, const Strings& names, uint64_t seed = 1,
    const WorkloadRequest& request = {},
    const std::function<Candidates(Log&, Workload&)>& find_candidates = as_listed,
    const std::vector<Event>* earlier = nullptr) {
  auto log = std::make_unique<Log>(setup);
  const Strings command{setup.inputs.empty() ? "program" : "{input}"};
  log->append(Entered{{"stock", command}});
  for (const std::string& name : names)
    log->append(Entered{
        {name, command, name.starts_with("vs") ? Spec{} : Spec::parse(name), name.starts_with("vs")}});
  machine.serves = request.has_load;
  EachInput each_input(setup.inputs, std::vector<Executor*>(setup.inputs.size(), &machine));
  const auto workload = make_workload(
      {*log, setup.inputs.empty() ? static_cast<Executor&>(machine) : each_input, request, seed});
  try {
    decide(
        *log, *workload, [&] { return find_candidates(*log, *workload); }, earlier);
    log->append(Ended{});
  } catch (const Interrupted&) {
    log->append(Ended{true});
  }
  return log;
}

inline std::vector<Input> inputs_named(const Strings& names) {
  std::vector<Input> inputs;
  for (const std::string& name : names) inputs.push_back({{"input", name}});
  return inputs;
}

// What a later comparison is given of this one.
inline std::vector<Event> events_to_resume(const Log& log) {
  return parse_saved_rounds(to_text({{"results", 0}, {"resume", saved_rounds_json(log, {})}}, -1), "file")
      .events;
}

inline Comparison compared(SimulatedMachine& machine, const Strings& names, Method method, uint64_t seed = 1,
                           Goal goal = {}, const WorkloadRequest& request = {}) {
  return log_of(machine, {.goal = goal, .method = method, .chose_its_own_specs = true}, names, seed, request)
      ->comparison();
}

inline const Strings kSeven{"glibc+thp",    "tcmalloc", "tcmalloc+thp", "jemalloc",
                            "jemalloc+thp", "mimalloc", "mimalloc+thp"};

}  // namespace allocswap::testing
