// What keeps a row that gains from being recommended, on simulated runs.
#include "launcher/report/comparison.h"
#include "tests/harness.h"
#include "tests/simulated_machine.h"

namespace allocswap::testing {
namespace {

const WorkloadRequest kServers{.has_load = true, .side_by_side = true};

Truth by_backend(const std::string& name) {
  return {name.starts_with("mimalloc") ? 0.7 : name.starts_with("jemalloc") ? 0.85 : 1};
}

std::string choice_of(const Comparison& comparison) { return recommend(comparison).variant.name; }

// From 100 MiB to `mebibytes`, in a straight line or at once.
void give_curve(RunResult& run, double mebibytes, bool is_rising) {
  auto history = std::make_shared<MemoryHistory>(MemoryHistory{.curve = {}, .load_end = 10});
  history->curve.add(0, (is_rising ? mebibytes / 2 : mebibytes) * kMiB);
  history->curve.add(10, mebibytes * kMiB);
  run.use.peak_resident_bytes = run.held_bytes = mebibytes * kMiB;
  run.history = std::move(history);
}

}  // namespace

TEST_CASE("limits: a worse tail costs the recommendation, and a noisy one does not") {
  const auto choices = [](double growth, const Goal& goal) {
    std::map<std::string, int> counts;
    for (int seed = 0; seed < 40; ++seed) {
      SimulatedMachine machine(seed, by_backend);
      std::mt19937 random(seed);
      machine.adjust = [&](const std::string& name, RunResult& run) {
        const double tail =
            0.01 * (name == "mimalloc" ? growth : 1) * std::lognormal_distribution(0.0, 0.3)(random);
        run.load = {
            .tool = "ab", .requests = 1000, .mean_latency = 0.001, .tail_latency = tail, .tail = "p99"};
      };
      const Comparison comparison =
          compared(machine, {"jemalloc", "mimalloc"}, {.budget = 120}, seed, goal, kServers);
      ++counts[choice_of(comparison)];
      if (growth == 16 && choice_of(comparison) != "mimalloc")
        CHECK_HAS(comparison_text(comparison, {}), "its p99 latency is");
    }
    return counts;
  };
  CHECK(choices(1, {})["mimalloc"] >= 38);
  CHECK(choices(2.5, {})["jemalloc"] >= 36);
  CHECK(choices(16, {})["jemalloc"] >= 38);
  CHECK(choices(2.5, {.max_latency_growth = 3})["mimalloc"] >= 38);
  CHECK(choices(16, {.max_latency_seconds = 0.05, .max_latency_growth = INFINITY})["jemalloc"] >= 38);
}

TEST_CASE("limits: the choice loses on no input, and each has a row") {
  SimulatedMachine machine(1, by_backend);
  machine.factor = [](const std::string& name, const std::string& input) {
    return input == "large" ? 1 : name == "mimalloc" ? 0.16 : 0.1;
  };
  const Setup setup{.method = {.budget = 100}, .inputs = inputs_named({"small", "large"})};
  const Comparison comparison = log_of(machine, setup, {"jemalloc", "mimalloc"})->comparison();
  CHECK(choice_of(comparison) == "jemalloc");
  for (const char* part : {"it loses with input=small", "input=large "})
    CHECK_HAS(comparison_text(comparison, {}), part);
  const Json json = comparison_json(comparison);
  REQUIRE(json["results"].size() == 6);
  CHECK(json["results"][2]["parameters"] == Json{{"backend", "mimalloc"}, {"input", "small"}});
  CHECK(json["results"][2]["speedup"]["estimate"] == doctest::Approx(1 / 1.12).epsilon(0.05));
  CHECK(json["overall"][2]["speedup"]["estimate"] > 1.25);
}

TEST_CASE("limits: a modifier that had no effect is not recommended") {
  SimulatedMachine machine(1, [](const std::string& name) {
    return Truth{name == "stock" ? 1 : name == "mimalloc" ? 0.8 : 0.7};
  });
  machine.adjust = [](const std::string&, RunResult& run) { run.use.huge_page_share = 0; };
  for (const WorkloadRequest& request : {WorkloadRequest{}, kServers}) {
    CHECK(choice_of(compared(machine, {"mimalloc", "mimalloc+thp", "glibc+thp"}, {}, 1, {}, request)) ==
          "mimalloc");
    const Comparison alone = compared(machine, {"jemalloc+thp"}, {}, 1, {}, request);
    CHECK(alone.rested_rounds == 0);
    for (const char* part : {"Recommended: jemalloc.", "--backend jemalloc --", "timed as jemalloc+thp"})
      CHECK_HAS(comparison_text(alone, {}), part);
  }
}

TEST_CASE("limits: memory that is still rising gets no verdict, and the line for a soak") {
  for (const bool is_rising : {false, true}) {
    SimulatedMachine machine(1, [](const std::string&) { return Truth{}; });
    machine.adjust = [&](const std::string& name, RunResult& run) {
      give_curve(run, name == "stock" ? 200 : 100, is_rising);
    };
    for (const Goal& goal :
         {Goal{}, Goal{.aim = Knob::kMemory, .weighs_memory = false, .max_slowdown = 0.05}}) {
      const Setup setup{.goal = goal, .soak_line = "allocswap compare --soak 5m"};
      const Comparison comparison = log_of(machine, setup, {"jemalloc"}, 1, kServers)->comparison();
      CHECK(choice_of(comparison) == (is_rising ? "stock" : "jemalloc"));
      CHECK(comparison.verdict(comparison.rows[1], kHeldMemory) ==
            (is_rising ? Verdict::kInconclusive : Verdict::kFaster));
      CHECK(contains(comparison_text(comparison, {}), "\n  " + setup.soak_line) == is_rising);
    }
  }
}

TEST_CASE("limits: a row is blamed for its output only for as long as stock's stays the same") {
  SimulatedMachine machine(1, by_backend);
  int runs_of_stock = 0, steady_runs = 1000;
  machine.adjust = [&](const std::string& name, RunResult& run) {
    run.outputs["/out"] = name == "mimalloc" || (name == "stock" && ++runs_of_stock > steady_runs) ? 2 : 1;
  };
  CHECK(choice_of(compared(machine, {"jemalloc", "mimalloc"}, {})) == "jemalloc");
  runs_of_stock = 0, steady_runs = 12;
  CHECK(choice_of(compared(machine, {"jemalloc", "mimalloc"}, {})) == "mimalloc");
}

TEST_CASE("limits: the answer names the limit, and never advises a budget that has just failed") {
  SimulatedMachine slow(1, [](const std::string& name) {
    return name == "stock" ? Truth{} : Truth{1.3, 17.0 * kMiB};
  });
  const std::string text =
      comparison_text(compared(slow, {"jemalloc+lean"}, {}, 1,
                               {.aim = Knob::kMemory, .weighs_memory = false, .max_slowdown = 0.05}),
                      {});
  for (const char* part : {"What saves memory is slower than --max-slowdown allows", "needs 83% less memory",
                           "more than 5% slower"})
    CHECK_HAS(text, part);

  SimulatedMachine slowing(1,
                           [runs = 0](const std::string&) mutable { return Truth{++runs > 2 ? 25.0 : 1}; });
  CHECK_HAS(comparison_text(compared(slowing, {"jemalloc"}, {}), {}), "give it --budget 2m");
}

}  // namespace allocswap::testing
