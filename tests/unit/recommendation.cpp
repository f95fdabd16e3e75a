// The recommendation, on figures that are written down here.
#include "launcher/measure/log.h"
#include "launcher/measure/screen.h"
#include "launcher/report/comparison.h"
#include "support/quantity.h"
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

struct Figures {
  const char* spec = "stock";
  double seconds = 1;
  double mebibytes = 100;
  double noise = 0.001;  // Rounds are off by this much, up and down in turn.
  double system_seconds = 0;
  double faults = 100'000;
};

RunResult run_of(const Figures& figures, int round) {
  RunResult run;
  run.seconds = figures.seconds * std::exp(round % 2 == 0 ? figures.noise : -figures.noise);
  run.mean_bytes = figures.mebibytes * kMiB;
  run.use = {run.seconds,
             run.seconds - figures.system_seconds,
             figures.system_seconds,
             figures.faults,
             0,
             run.mean_bytes,
             {}};
  return run;
}

Comparison comparison_of(std::vector<Figures> rows, const Goal& goal = {}, const Figures& stock = {}) {
  Log log({.goal = goal});
  rows.insert(rows.begin(), stock);
  for (const Figures& row : rows) log.append(Entered{{row.spec, {"program"}, Spec::parse(row.spec)}});
  log.append(RanAlone{0, run_of(stock, 0)});
  log.append(ScreenBegan{listed_candidates(log.comparison()).openings});
  for (int number = 0; number < 12; ++number) {
    Round round{0, Round::kScreen, {}};
    for (const Figures& row : rows) round.samples.push_back({round.samples.size(), run_of(row, number)});
    log.append(round);
  }
  return log.comparison();
}

}  // namespace

TEST_CASE("recommendation: the choice and its kind") {
  struct Case {
    const char* about;
    std::vector<Figures> rivals;
    const char* choice;
    Recommendation::Kind kind;
    Goal goal = {};
  };
  using enum Recommendation::Kind;
  const Goal memory{.aim = Knob::kMemory, .weighs_memory = false, .max_slowdown = 0.05};
  for (const Case& test : std::vector<Case>{
           {"the faster", {{"jemalloc", 0.9}, {"mimalloc", 0.8}}, "mimalloc", kProven},
           {"a tie goes to the simpler", {{"mimalloc+thp", 0.8}, {"mimalloc", 0.801}}, "mimalloc", kProven},
           {"a small gain for much memory", {{"mimalloc", 0.98, 200}}, "stock", kGainCostsTooMuch},
           {"a large gain for much memory", {{"mimalloc", 0.7, 200}}, "mimalloc", kProven},
           {"tune does not weigh memory",
            {{"mimalloc", 0.98, 200}},
            "mimalloc",
            kProven,
            {.weighs_memory = false}},
           {"as fast, and much leaner", {{"jemalloc", 1, 50}}, "jemalloc", kProven},
           {"leaner, but slower", {{"jemalloc", 1.03, 50}}, "stock", kNoGain},
           {"a gain within the noise", {{"mimalloc", 0.97, 100, 0.1}}, "stock", kNoGainShown},
           {"all the same", {{"mimalloc"}}, "stock", kNoGain},
           {"a limit on memory",
            {{"mimalloc", 0.7, 120}, {"jemalloc", 0.9, 105}},
            "jemalloc",
            kProven,
            {.max_memory_growth = 0.1}},
           {"only a slower one fits",
            {{"jemalloc", 1.2, 40}},
            "jemalloc",
            kProven,
            {.max_memory_bytes = 50.0 * kMiB}},
           {"nothing fits",
            {{"jemalloc", 0.9, 90}},
            "stock",
            kOverMemoryLimit,
            {.max_memory_bytes = 50.0 * kMiB}},
           {"the goal of memory",
            {{"jemalloc+lean", 1.2, 20}, {"glibc+trim", 1.02, 60}},
            "glibc+trim",
            kProven,
            memory},
           {"too small a saving", {{"glibc+trim", 1, 98}}, "stock", kNoGain, memory}}) {
    INFO(std::string(test.about));
    const Comparison comparison = comparison_of(test.rivals, test.goal);
    CHECK(recommend(comparison).choice->variant.name == test.choice);
    CHECK(recommend(comparison).kind == test.kind);
  }
}

TEST_CASE("recommendation: a row that failed or was not swapped is never chosen") {
  Comparison comparison = comparison_of({{"mimalloc", 0.5}});
  comparison.rows[1].obstacle = {Obstacle::kOwnApi};
  CHECK(recommend(comparison).kind == Recommendation::kTiedToAllocator);
  comparison.rows[1].obstacle.reset();
  comparison.rows[1].failure = {RunFailure::kTimeout};
  CHECK(recommend(comparison).kind == Recommendation::kNoBackendRan);
}

TEST_CASE("recommendation: the reason names the time that fell") {
  const auto text_for = [](const Figures& winner) {
    return comparison_text(comparison_of({winner}, {}, {.system_seconds = 0.5}), {});
  };
  const std::string system = text_for({.spec = "mimalloc", .seconds = 0.75, .system_seconds = 0.25});
  CHECK_HAS(system, "1.33x as fast as stock (25% less time;");
  CHECK_HAS(system, "Why: system time fell from 500 ms to 250 ms.");
  CHECK_HAS(text_for({.spec = "mimalloc", .seconds = 0.75, .system_seconds = 0.25, .faults = 10}),
            "Why: page faults fell");
  CHECK_HAS(text_for({.spec = "mimalloc", .seconds = 0.75, .system_seconds = 0.5}), "Why: user time fell");
}

TEST_CASE("recommendation: a small saving of memory is still stated, if it is the goal") {
  CHECK_HAS(comparison_text(
                comparison_of({{"glibc+trim", 1, 85}}, {.aim = Knob::kMemory, .weighs_memory = false}), {}),
            "mean memory 85.0 MiB against 100 MiB");
}

TEST_CASE("recommendation: more time is asked for only where it could change the choice") {
  CHECK_HAS(comparison_text(comparison_of({{"mimalloc", 0.95, 100, 0.1}}), {}),
            "mimalloc may be better, but that is not proven; --budget");
  CHECK_LACKS(comparison_text(comparison_of({{"mimalloc", 0.8}, {"jemalloc", 0.99, 100, 0.1}}), {}),
              "--budget");
  CHECK_LACKS(comparison_text(comparison_of({{"mimalloc", 1.02, 100, 0.1}}), {}), "--budget");
}

TEST_CASE("recommendation: very short runs, and runs that keep growing, are pointed out") {
  const auto kinds = [](const Comparison& comparison) {
    std::vector<Pitfall::Kind> found;
    for (const Pitfall& pitfall : find_pitfalls(comparison)) found.push_back(pitfall.kind);
    return found;
  };
  CHECK(kinds(comparison_of({}, {}, {.seconds = 0.002})) == std::vector{Pitfall::kTooShort});
  Comparison comparison = comparison_of({}, {}, {.seconds = 0.73, .noise = 0.3});
  CHECK(kinds(comparison).empty());
  for (double seconds = 1; RunResult & run : comparison.rows[0].runs) run.seconds = seconds *= 1.08;
  CHECK(kinds(comparison) == std::vector{Pitfall::kRunsChange});
}

}  // namespace allocswap::testing
