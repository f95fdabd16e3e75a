// Huge pages, on a simulated machine where they cost more after a rest.
#include "launcher/cli/gate.h"
#include "launcher/report/comparison.h"
#include "launcher/tune/search.h"
#include "tests/harness.h"
#include "tests/simulated_machine.h"

namespace allocswap::testing {
namespace {

// mimalloc gains 10%, and huge pages another 15% for as long as runs follow each other.
SimulatedMachine machine_where_a_rest_costs(double seconds, uint64_t seed = 1) {
  return {seed, [seconds](const std::string& name) {
            const bool is_huge = contains(name, "+thp");
            return Truth{.seconds = (name.starts_with("mimalloc") ? 0.9 : 1) * (is_huge ? 0.85 : 1),
                         .rested_seconds = is_huge ? seconds : 0};
          }};
}

Json result_named(const Comparison& comparison, const std::string& name) {
  return item_with(comparison_json(comparison)["results"], "name", name);
}

}  // namespace

TEST_CASE("rests: by default, the choice loses neither way") {
  require_real_speed();
  // The second loses only to its own allocator without huge pages, and the third to stock too.
  for (const auto& [cost, best] : {std::pair{0.0, "mimalloc+thp"}, {0.22, "mimalloc"}, {0.7, "mimalloc"}}) {
    for (const Method& method : {Method{}, Method{.runs = 12}, Method{.rest = 5},
                                 Method{.schedule = Schedule::kSequential, .budget = 200}}) {
      const std::string about = cat(cost, " ", method.budget, " ", method.runs);
      int right = 0, late = 0;
      for (int seed = 0; seed < 40; ++seed) {
        SimulatedMachine machine = machine_where_a_rest_costs(cost, seed);
        right += recommend(compared(machine, kSeven, method, seed)).variant.name == best ? 1 : 0;
        late += method.runs == 0 && machine.clock() > 1.1 * method.budget ? 1 : 0;
      }
      // One run after another meets the drift of the machine, which is as large as the second loss.
      CHECK_MESSAGE(right >= (method.schedule == Schedule::kSequential ? 22 : 34), about);
      CHECK(late == 0);
    }
  }
}

TEST_CASE("rests: both figures are given, and a rest is in no run's time") {
  SimulatedMachine machine = machine_where_a_rest_costs(0.7);
  machine.has_outliers = false;
  const Comparison comparison = compared(machine, kSeven, {});
  const Json huge = result_named(comparison, "mimalloc+thp");
  CHECK(huge["rested_speedup"]["estimate"] == doctest::Approx(1 / (0.765 + 0.7)).epsilon(0.03));
  CHECK(huge["max"] < 1.2);
  CHECK(result_named(comparison, "mimalloc")["rested_speedup"].is_null());
  for (const Row& row : comparison.rows) CHECK_FALSE(row.runs.empty());
  for (const char* part : {"After a rest of 3.00 s it is 0.6", "after a rest it loses to stock", "--rest 0"})
    CHECK_HAS(comparison_text(comparison, {}), part);
}

TEST_CASE("rests: --rest 0 plays none, and without time for them huge pages are not recommended") {
  SimulatedMachine machine = machine_where_a_rest_costs(0.7);
  machine.has_outliers = false;
  const Comparison back_to_back = compared(machine, kSeven, {.rest = 0});
  CHECK(recommend(back_to_back).variant.name == "mimalloc+thp");
  CHECK(back_to_back.rested_rounds == 0);

  SimulatedMachine quick(1, [](const std::string& name) { return Truth{name == "stock" ? 0.1 : 0.07}; });
  const Comparison hurried = compared(quick, {"glibc+thp"}, {.budget = 5});
  CHECK(recommend(hurried).variant.name == "stock");
  for (const char* part : {"no time to try them after a rest", "--budget 16s"})
    CHECK_HAS(comparison_text(hurried, {}), part);
}

TEST_CASE("rests: the gate sees a loss after a rest, and does not pass a row that was left untried") {
  SimulatedMachine machine = machine_where_a_rest_costs(0.7);
  machine.has_outliers = false;
  CHECK(apply_gate({Verdict::kSlower}, compared(machine, {"glibc+thp"}, {.runs = 5, .rest = 3})) == 1);
  CHECK(apply_gate({Verdict::kSlower}, compared(machine, {"glibc+thp"}, {.runs = 5, .rest = 0})) == 0);
  CHECK_THROWS_AS(apply_gate({Verdict::kFailed}, compared(machine, kSeven, {.budget = 10})), Error);
}

TEST_CASE("rests: a server has none, and a long one is cut to fit the budget") {
  SimulatedMachine machine = machine_where_a_rest_costs(0);
  CHECK(compared(machine, kSeven, {}, 1, {}, {.has_load = true, .side_by_side = true}).rested_rounds == 0);
  const Comparison nightly = compared(machine, kSeven, {.budget = 120, .rest = 86400});
  CHECK(nightly.rested_rounds >= 2);
  CHECK_HAS(comparison_text(nightly, {}), "cut to 10.0 s");
}

TEST_CASE("rests: a search turns to small pages, and lists what it rejected") {
  SimulatedMachine machine = machine_where_a_rest_costs(0.7);
  SearchSpace space{{}, "madvise"};
  for (const char* name : {"glibc", "mimalloc"})
    space.backends.push_back({Spec::parse(name), open_library(name).description, {2, 0, 9}});
  const auto log =
      log_of(machine, {.method = {.budget = 200}, .is_search = true}, {}, 1, {},
             [&](Log& own, Workload& workload) { return search_candidates(own, workload, space); });
  const Json json = comparison_json(log->comparison());
  CHECK(json["recommended"] == "mimalloc");
  CHECK(item_with(json["rejected"], "name", "mimalloc+thp")["reason"] == "rest");
  CHECK(json["rejected"].size() + 1 >= log->comparison().candidates_tried - 1);
  for (const char* part : {"Tried and rejected", "loses after a rest"})
    CHECK_HAS(comparison_html(log->comparison()), part);
}

}  // namespace allocswap::testing
