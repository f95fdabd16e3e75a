// The schedule and the statistics, on simulated runs with drift and outliers.
#include "launcher/measure/stopping.h"
#include "launcher/report/comparison.h"
#include "tests/harness.h"
#include "tests/simulated_machine.h"

namespace allocswap::testing {
namespace {

Comparison compared(SimulatedMachine& machine, const Strings& specs, Method options, uint64_t seed = 1) {
  Comparison comparison;
  comparison.rows.push_back({{"stock", {"program"}}});
  for (const std::string& spec : specs) comparison.rows.push_back({{spec, {"program"}, Spec::parse(spec)}});
  comparison.method = options;
  Rounds rounds(comparison, machine, seed);
  try {
    compare_all(comparison, rounds);
  } catch (const Interrupted&) {
    comparison.interrupted = true;
  }
  return comparison;
}

const Strings kSeven{"glibc+thp",    "tcmalloc", "tcmalloc+thp", "jemalloc",
                     "jemalloc+thp", "mimalloc", "mimalloc+thp"};

}  // namespace

TEST_CASE("statistics: eight identical variants are rarely told apart, and intervals cover") {
  constexpr int kTrials = 300;
  for (const Method& options : {Method{.budget = 60}, Method{.budget = 600},
                                Method{.schedule = Schedule::kSequential, .budget = 200}}) {
    int false_alarms = 0;
    int all_covered = 0;
    for (int seed = 0; seed < kTrials; ++seed) {
      SimulatedMachine identical(seed, [](const std::string&) { return Truth{}; });
      const Comparison null = compared(identical, kSeven, options, seed);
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
      const Comparison real = compared(varied, kSeven, options, seed);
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
  const Comparison comparison = compared(machine, {"mimalloc", "jemalloc", "tcmalloc"}, {.budget = 5000});
  CHECK(comparison.verdict(comparison.rows[1]) == Verdict::kFaster);
  CHECK(comparison.verdict(comparison.rows[2]) == Verdict::kSlower);
  CHECK(comparison.verdict(comparison.rows[3]) == Verdict::kSame);
  CHECK(comparison.rows[2].runs.size() < comparison.rows[1].runs.size());
  CHECK(machine.clock() < 1000);
  CHECK(recommend(compared(machine, {"tcmalloc"}, {.budget = 12})).rounds_to_settle > 0);
}

TEST_CASE("statistics: Ctrl-C during the warm-up leaves no results") {
  SimulatedMachine machine(1, [](const std::string&) { return Truth{}; });
  machine.interrupt_at = 15;
  const Comparison comparison = compared(machine, {"mimalloc"}, {.warmup = 20});
  CHECK(comparison.interrupted);
  CHECK(comparison.rounds == 0);
  CHECK(comparison.rows[1].runs.empty());
}

TEST_CASE("statistics: lockstep gives way when memory is short or the stops add faults") {
  SimulatedMachine small(7, [](const std::string&) { return Truth{}; });
  small.memory = 350.0 * kMiB;
  CHECK(compared(small, kSeven, {.runs = 3}).groups == 4);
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

}  // namespace allocswap::testing
