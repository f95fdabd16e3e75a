// A comparison is its log, and all else is worked out from that.
#include "launcher/report/comparison.h"
#include "tests/harness.h"
#include "tests/simulated_machine.h"

namespace allocswap::testing {
namespace {

Truth mimalloc_gains(const std::string& name) { return {name == "mimalloc" ? 0.9 : 1}; }

// Each run takes a second.
struct FlatCosts : Costs {
  [[nodiscard]] double time_left() const override { return 1000; }
  [[nodiscard]] double cost_of(const Row& /*row*/) const override { return 1; }
  [[nodiscard]] double cost_of_round(const Row& /*reference*/, const Rows& rows) const override {
    return 1 + static_cast<double>(rows.size());
  }
};

}  // namespace

TEST_CASE("log: its events alone give the same report, and a next step from any point") {
  SimulatedMachine machine(1, mimalloc_gains);
  const auto log = log_of(machine, {}, kSeven);
  Log copy({});
  for (const Event& event : log->events()) {
    if (std::holds_alternative<Ended>(event))
      CHECK(next_step(copy.comparison(), {}, FlatCosts()).has_value());
    copy.append(event);
  }
  CHECK(comparison_json(copy.comparison()) == comparison_json(log->comparison()));
  CHECK(recommend(copy.comparison()).choice->variant.name == "mimalloc");
}

TEST_CASE("log: what is saved of it gives the same figures, and goes on with less risk") {
  SimulatedMachine machine(1, mimalloc_gains);
  const auto first = log_of(machine, {.method = {.runs = 5}}, {"jemalloc", "mimalloc"});
  const std::vector<Event> earlier = events_to_resume(*first);
  for (const Method& method : {Method{.runs = 3}, Method{.budget = 30}}) {
    const auto log =
        log_of(machine, {.method = method}, {"jemalloc", "mimalloc"}, 1, {}, as_listed, &earlier);
    const Comparison& comparison = log->comparison();
    const std::vector<double> times = comparison.rows[2].values(kTime);
    CHECK(std::vector(times.begin(), times.begin() + 5) == first->comparison().rows[2].values(kTime));
    CHECK((method.runs > 0 ? times.size() == 8 : times.size() > 8));
    CHECK(comparison.speedup(comparison.rows[2])->confidence > 0.989);
    CHECK(recommend(comparison).variant.name == "mimalloc");
  }
}

TEST_CASE("log: rounds that lockstep has bent do not pick the leader") {
  for (int seed = 0; seed < 20; ++seed) {
    SimulatedMachine machine(seed, mimalloc_gains);
    const auto log = log_of(machine, {}, kSeven, seed);
    Log bent({});
    for (const Event& event : log->events()) {
      if (!std::holds_alternative<Ended>(event)) bent.append(event);
    }
    REQUIRE(rank(bent.comparison()).leader().variant.name == "mimalloc");
    bent.append(ScheduleChanged{{ScheduleReason::kBentByStops}});
    CHECK(rank(bent.comparison()).order().empty());
    Round fair{0, Round::kScreen, {}};
    for (const Row& row : bent.comparison().rows)
      fair.samples.push_back({row.id, *bent.comparison().first_run});
    fair.samples[4].run.seconds *= 0.9;
    bent.append(fair);
    CHECK(rank(bent.comparison()).leader().variant.name == "jemalloc");
    CHECK(bent.comparison().stage == Comparison::kScreen);
  }
}

TEST_CASE("log: each interval is given with its own confidence") {
  SimulatedMachine machine(1, mimalloc_gains);
  const Comparison comparison = compared(machine, kSeven, {.budget = 70});
  const std::string text = comparison_text(comparison, {});
  for (const char* part : {"; 96% interval", "96% for mimalloc", "99.85% for the others"})
    CHECK_HAS(text, part);
  CHECK_LACKS(text + comparison_html(comparison), "95% interval");
  const Json results = comparison_json(comparison)["results"];
  CHECK(item_with(results, "name", "mimalloc")["speedup"]["confidence"] == doctest::Approx(0.96));
  CHECK(item_with(results, "name", "tcmalloc")["speedup"]["confidence"] == doctest::Approx(1 - 0.01 / 7));
  CHECK_HAS(comparison_text(compared(machine, {"mimalloc", "jemalloc"}, {.runs = 5}), {}),
            "gain 97.5% interval");
}

}  // namespace allocswap::testing
