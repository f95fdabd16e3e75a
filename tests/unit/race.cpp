// The schedule and the statistics, on simulated runs with drift and outliers.
#include "launcher/compare/race.h"

#include "launcher/compare/advice.h"
#include "tests/harness.h"
#include "tests/simulated_machine.h"

namespace allocswap::testing {
namespace {

Comparison race_of(SimulatedMachine& machine, const Strings& specs, RaceOptions options, uint64_t seed = 1) {
  Comparison comparison;
  comparison.rows.push_back({{"stock", {"program"}}});
  for (const std::string& spec : specs) comparison.rows.push_back({{spec, {"program"}, Spec::parse(spec)}});
  Race(comparison, machine, options, seed).run();
  return comparison;
}

const Strings kSeven{"glibc+thp",    "tcmalloc", "tcmalloc+thp", "jemalloc",
                     "jemalloc+thp", "mimalloc", "mimalloc+thp"};

}  // namespace

TEST_CASE("statistics: eight identical variants are rarely told apart, and intervals cover") {
  constexpr int kTrials = 300;
  for (const RaceOptions& options : {RaceOptions{.budget = 60}, RaceOptions{.budget = 600},
                                     RaceOptions{.schedule = Schedule::kSequential, .budget = 200}}) {
    int false_alarms = 0;
    int all_covered = 0;
    for (int seed = 0; seed < kTrials; ++seed) {
      SimulatedMachine identical(seed, [](const std::string&) { return Truth{}; });
      const Comparison null = race_of(identical, kSeven, options, seed);
      false_alarms +=
          std::any_of(null.rows.begin(), null.rows.end(),
                      [&](const Row& row) {
                        return null.verdict(row) == Verdict::kFaster || null.verdict(row) == Verdict::kSlower;
                      })
              ? 1
              : 0;
      const auto seconds_of = [](const std::string& name) {
        return name == "stock" ? 1 : 0.5 + 0.05 * static_cast<double>(name.size());
      };
      SimulatedMachine varied(seed, [&](const std::string& name) { return Truth{seconds_of(name)}; });
      const Comparison real = race_of(varied, kSeven, options, seed);
      all_covered += std::all_of(real.rows.begin(), real.rows.end(),
                                 [&](const Row& row) {
                                   const double truth = 1 / seconds_of(row.variant.name);
                                   return real.speedup(row)->low <= truth && truth <= real.speedup(row)->high;
                                 })
                         ? 1
                         : 0;
    }
    MESSAGE("budget ", options.budget, ": false alarms ", false_alarms, ", all seven covered ", all_covered,
            ", of ", kTrials);
    CHECK(false_alarms <= 0.05 * kTrials);
    CHECK(all_covered >= 0.93 * kTrials);
  }
}

TEST_CASE("statistics: losers are dropped, equals are called the same, and doubt has a price") {
  SimulatedMachine machine(5, [](const std::string& name) {
    return Truth{name == "mimalloc" ? 0.8 : name == "jemalloc" ? 1.5 : 1};
  });
  const Comparison comparison = race_of(machine, {"mimalloc", "jemalloc", "tcmalloc"}, {.budget = 5000});
  CHECK(comparison.verdict(comparison.rows[1]) == Verdict::kFaster);
  CHECK(comparison.verdict(comparison.rows[2]) == Verdict::kSlower);
  CHECK(comparison.verdict(comparison.rows[3]) == Verdict::kSame);
  CHECK(comparison.rows[2].runs.size() < comparison.rows[1].runs.size());
  CHECK(machine.clock() < 1000);
  CHECK(race_of(machine, {"tcmalloc"}, {.budget = 12}).seconds_to_settle() > 0);
  CHECK(describe_speedup(4.0 / 3) == "1.33x as fast (25% less time)");
}

TEST_CASE("statistics: the recommendation weighs memory and prefers the simpler spec") {
  const auto choice = [](const Strings& specs, const std::function<Truth(const std::string&)>& truth) {
    SimulatedMachine machine(6, truth);
    return recommend(race_of(machine, specs, {.runs = 100})).variant.name;
  };
  CHECK(choice({"mimalloc"}, [](const std::string& name) {
          return name == "stock" ? Truth{} : Truth{0.98, 200.0 * kMiB};
        }) == "stock");
  CHECK(choice({"mimalloc"}, [](const std::string& name) {
          return name == "stock" ? Truth{} : Truth{0.7, 200.0 * kMiB};
        }) == "mimalloc");
  CHECK(choice({"mimalloc+thp", "mimalloc"}, [](const std::string& name) {
          return Truth{name == "stock" ? 1 : name == "mimalloc" ? 0.801 : 0.8};
        }) == "mimalloc");
}

TEST_CASE("statistics: a win on huge pages has a caveat where the host takes free memory back") {
  const auto has_caveat = [](const std::string& spec, double peak_bytes, bool returns_huge_pages) {
    SimulatedMachine machine(9, [&](const std::string& name) {
      return Truth{name == "stock" ? 1 : 0.7, peak_bytes};
    });
    Comparison comparison = race_of(machine, {spec}, {.runs = 20});
    comparison.machine_returns_huge_pages = returns_huge_pages;
    return contains(join(advise(comparison, recommend(comparison)).sentences, " "), "follows a pause");
  };
  CHECK(has_caveat("mimalloc+thp", 200.0 * kMiB, true));
  CHECK_FALSE(has_caveat("mimalloc+thp", 200.0 * kMiB, false));
  CHECK_FALSE(has_caveat("mimalloc+thp", 2.0 * kMiB, true));
  CHECK_FALSE(has_caveat("mimalloc", 200.0 * kMiB, true));
}

TEST_CASE("statistics: lockstep gives way when memory is short or the stops add faults") {
  SimulatedMachine small(7, [](const std::string&) { return Truth{}; });
  small.memory = 350.0 * kMiB;
  CHECK(race_of(small, kSeven, {.runs = 3}).groups == 4);
  CHECK(small.largest_group == 3);
  small.memory = 150.0 * kMiB;
  CHECK_HAS(race_of(small, kSeven, {.runs = 3}).schedule_reason, "do not fit in memory");
  small.memory = 1e12;
  small.processors = 0.5;
  CHECK_HAS(race_of(small, kSeven, {.runs = 3}).schedule_reason, "CPU quota");
  small.processors = 1;
  CHECK(race_of(small, kSeven, {.runs = 3}).schedule == Schedule::kLockstep);
  SimulatedMachine purging(8, [](const std::string& name) {
    return Truth{.faults_per_neighbour = name == "mimalloc" ? 20'000.0 : 0};
  });
  const Comparison comparison = race_of(purging, kSeven, {.runs = 3});
  CHECK(comparison.schedule == Schedule::kSequential);
  CHECK_HAS(comparison.schedule_reason, "mimalloc's page faults");
}

}  // namespace allocswap::testing
