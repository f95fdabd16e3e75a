// What each kind of workload makes of its runs, which are simulated.
#include <set>

#include "launcher/report/comparison.h"
#include "tests/harness.h"
#include "tests/simulated_machine.h"

namespace allocswap::testing {
namespace {

// The program starts with a fixed piece of work, and then either does more or works until a time has passed.
// Others take half of the processor during the lone runs that `crowded` counts from 1.
class CrowdedMachine : public SimulatedMachine {
 public:
  CrowdedMachine(bool watches_clock, std::set<int> crowded)
      : SimulatedMachine(1, [](const std::string&) { return Truth{}; }),
        watches_clock_(watches_clock),
        crowded_(std::move(crowded)) {}

  std::vector<RunResult> run_in_lockstep(const std::vector<Entrant>& entrants) override {
    constexpr double kStart = 0.2, kRest = 0.6;
    const auto copies = static_cast<double>(entrants.size());
    const double share = entrants.size() == 1 && crowded_.contains(++lone_runs_) ? 0.5 : 1;
    const double pace = entrants.size() > 1 && ++rounds_ == quick_round ? 0.6 : 1;
    std::vector<RunResult> results = SimulatedMachine::run_in_lockstep(entrants);
    for (RunResult& result : results) {
      result.use.user_seconds = pace * kStart + (watches_clock_ ? kRest * share / copies : pace * kRest);
      result.seconds = result.use.user_seconds / share;
      result.span_seconds = result.seconds * copies;
      result.idle_share = 0;
    }
    return results;
  }

  int quick_round = 0;  // In which the processor does the same work in less time.

 private:
  bool watches_clock_;
  std::set<int> crowded_;
  int lone_runs_ = 0, rounds_ = 0;
};

// All variants are alike, but for what `adjust` does to their runs.
Comparison compared_with(const std::function<void(const std::string&, RunResult&)>& adjust,
                         Method method = {.runs = 4}, const WorkloadRequest& request = {}, Goal goal = {}) {
  SimulatedMachine machine(1, [](const std::string&) { return Truth{}; });
  machine.has_outliers = false;
  machine.adjust = adjust;
  return compared(machine, {"jemalloc", "mimalloc"}, method, 1, goal, request);
}

}  // namespace

TEST_CASE("workloads: servers that do not all fit are up in groups, or else one at a time") {
  SimulatedMachine machine(7, [](const std::string&) { return Truth{}; });
  const auto are_together = [&] {
    return is_side_by_side(
        compared(machine, kSeven, {.runs = 3}, 1, {}, {.has_load = true, .side_by_side = true}));
  };
  machine.memory = 350.0 * kMiB;
  CHECK(are_together());
  CHECK(machine.largest_group == 3);
  machine.memory = 150.0 * kMiB;
  CHECK_FALSE(are_together());
}

TEST_CASE("workloads: lockstep gives way when memory is short or the stops add faults") {
  SimulatedMachine small(7, [](const std::string&) { return Truth{}; });
  small.memory = 350.0 * kMiB;
  CHECK(compared(small, kSeven, {.runs = 3}).groups > 1);
  CHECK(small.largest_group == 3);
  small.memory = 150.0 * kMiB;
  CHECK(compared(small, kSeven, {.runs = 3}).schedule_reason.kind == ScheduleReason::kNoRoom);
  small.memory = 1e12;
  small.processors = 0.5;
  CHECK(compared(small, kSeven, {.runs = 3}).schedule_reason.kind == ScheduleReason::kQuota);
  small.processors = 1;
  CHECK(compared(small, kSeven, {.runs = 3}).schedule == Schedule::kLockstep);
  SimulatedMachine purging(8, [](const std::string& name) {
    return Truth{.faults_per_neighbour = name == "mimalloc" ? 20'000.0 : 0};
  });
  const Comparison comparison = compared(purging, kSeven, {.runs = 3});
  CHECK(comparison.schedule == Schedule::kSequential);
  CHECK_HAS(describe_schedule(comparison), "mimalloc's page faults");
}

TEST_CASE("workloads: a round in which the machine is quick does not invent a clock") {
  for (const int round : {1, 2}) {
    CrowdedMachine working(false, {}), watching(true, {});
    working.quick_round = watching.quick_round = round;
    const Strings specs{"jemalloc", "mimalloc"};
    CHECK(compared(working, specs, {.runs = 3}).schedule == Schedule::kLockstep);
    CHECK(compared(watching, specs, {.runs = 3}).schedule_reason.kind == ScheduleReason::kEndsByClock);
  }
}

TEST_CASE("workloads: a crowded moment neither hides a program's clock nor invents one") {
  for (const std::set<int>& crowded : {std::set<int>{}, {2}, {3}, {1, 2}, {1, 2, 3}, {1, 2, 3, 4}}) {
    CAPTURE(crowded.size());
    CrowdedMachine working(false, crowded), watching(true, crowded);
    const Strings specs{"jemalloc", "mimalloc"};
    CHECK(compared(working, specs, {.runs = 3}).schedule == Schedule::kLockstep);
    // The fourth lone run is the last that is spent on the question.
    if (!crowded.contains(4))
      CHECK(compared(watching, specs, {.runs = 3}).schedule_reason.kind == ScheduleReason::kEndsByClock);
  }
}

TEST_CASE("workloads: a command of fixed length gets no winner") {
  const Comparison comparison = compared_with([](const std::string& name, RunResult& run) {
    run.seconds = name == "mimalloc" ? 0.3001 : 0.3008;
    run.use.user_seconds = 0.3;
  });
  CHECK(recommend(comparison).choice == &comparison.baseline());
  for (const char* part : {"fixed time", "--metric"}) CHECK_HAS(comparison_text(comparison, {}), part);
  CHECK(reported_verdict(comparison, comparison.rows[2], kTime) == Verdict::kInconclusive);
}

TEST_CASE("workloads: a load of fixed length is known by its tool, its counts or its times") {
  const auto time_is_fair = [](const std::function<void(RunResult&)>& adjust) {
    const Comparison comparison = compared_with([&](const std::string&, RunResult& run) { adjust(run); },
                                                {.runs = 4}, {.has_load = true});
    return find_metric(comparison.traits.metrics, kTime.name)->is_fair;
  };
  CHECK(time_is_fair([](RunResult& run) { run.load = {"ab", 1000}; }));
  CHECK(time_is_fair([](RunResult&) {}));
  CHECK_FALSE(time_is_fair([](RunResult& run) { run.load = {.tool = "wrk", .has_fixed_length = true}; }));
  CHECK_FALSE(time_is_fair([](RunResult& run) { run.load = {"ab", 1000 / run.seconds}; }));
  CHECK_FALSE(time_is_fair([](RunResult& run) { run.seconds = 2.001; }));
  CHECK_FALSE(time_is_fair([](RunResult& run) { run.seconds = 2.001, run.load = {"redis-benchmark"}; }));
  const auto redis = [](const char* command) {
    return [command](RunResult& run) {
      run.load = read_load_report("SET: 1000.00 requests per second, p50=0.1 msec\n", command);
    };
  };
  CHECK(time_is_fair(redis("redis-benchmark -q")));
  CHECK_FALSE(time_is_fair(redis("redis-benchmark -q --threads 2")));
  CHECK_FALSE(time_is_fair(redis("valkey-benchmark -q --duration 1")));
}

TEST_CASE("workloads: it stops when later runs would skip the work, unless they are what is meant") {
  const auto builds_once = [runs = 0](const std::string&, RunResult& run) mutable {
    run.seconds = run.use.user_seconds = runs++ == 0 ? 1.5 : 0.05;
  };
  CHECK_THROWS_AS(compared_with(builds_once), FirstRunDiffers);
  const Comparison warmed = compared_with(builds_once, {.runs = 2, .warmup = 1});
  CHECK(warmed.rounds == 2);
  for (const char* part : {"the first run took 1.50 s", "--prepare", "--warmup 1"})
    CHECK_HAS(describe(FirstRunDiffers{1.5, 0.05}, warmed), part);
}

TEST_CASE("workloads: a command that waits runs alone, and the report says what that means") {
  const Comparison waiting = compared_with(
      [](const std::string&, RunResult& run) { run.use.user_seconds /= 10, run.idle_share = 0.9; });
  CHECK(waiting.schedule_reason.kind == ScheduleReason::kWaits);
  CHECK_HAS(comparison_text(waiting, {}), "computes for only 10%");
  const Comparison crowded =
      compared_with([](const std::string&, RunResult& run) { run.use.user_seconds /= 10; });
  CHECK(crowded.schedule == Schedule::kLockstep);
  CHECK_LACKS(comparison_text(crowded, {}), "computes for only");
}

TEST_CASE("workloads: a run that a suspension cuts short is made again, and leaves no trace") {
  const Comparison comparison = compared_with([runs = 0](const std::string&, RunResult&) mutable {
    if (++runs % 5 == 0) throw Suspended{};
  });
  for (const Row& row : comparison.rows) CHECK(row.runs.size() == 4);
}

TEST_CASE("workloads: --direct is suggested where the PLT is hot") {
  for (const int in_plt : {0, 10}) {
    const Comparison comparison = compared_with([&](const std::string&, RunResult& run) {
      run.plt = {100, in_plt};
    });
    CHECK(contains(comparison_text(comparison, {}), "--direct") == (in_plt > 0));
  }
}

TEST_CASE("workloads: a server that saves CPU time or memory by hardly answering is not recommended") {
  for (const Goal& goal : {Goal{}, Goal{.aim = Knob::kMemory, .max_slowdown = 0.5}}) {
    for (const double rate : {1.0, 0.1}) {
      const auto adjust = [&](const std::string& name, RunResult& run) {
        run.load = {
            .tool = "ab", .requests = 1000, .throughput = (name == "mimalloc" ? rate : 1) / run.seconds};
        if (name == "mimalloc") run.cpu_seconds_under_load /= 2, run.held_bytes /= 2;
      };
      const Comparison comparison =
          compared_with(adjust, {.runs = 4}, {.has_load = true, .side_by_side = true}, goal);
      CHECK(recommend(comparison).choice->variant.name == std::string(rate == 1 ? "mimalloc" : "stock"));
    }
  }
}

}  // namespace allocswap::testing
