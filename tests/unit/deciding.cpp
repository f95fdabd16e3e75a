// Screen, then duel, on simulated and on recorded runs.

#include "launcher/report/comparison.h"
#include "support/file.h"
#include "tests/harness.h"
#include "tests/simulated_machine.h"

namespace allocswap::testing {
namespace {

using Times = std::function<double(const std::string& name)>;

struct Tally {
  int trials = 0, not_stock = 0, best = 0, any_false_verdict = 0, duels = 0, duels_covered = 0,
      all_covered = 0, late = 0;
  std::vector<double> half_widths;

  void add(const Comparison& comparison, const Times& seconds_of, double clock) {
    const Row& choice = *recommend(comparison).choice;
    bool is_false = false, covers_all = true;
    double least = 1e9;
    for (const Row& row : comparison.rows) {
      const double truth = seconds_of("stock") / seconds_of(row.variant.name);
      const Ratio ratio = comparison.speedup(row).value_or(Ratio{1, 0, 1e9});
      const bool covers = ratio.low <= truth && truth <= ratio.high;
      covers_all &= covers;
      is_false |= (comparison.verdict(row) == Verdict::kFaster && truth <= 1) ||
                  (comparison.verdict(row) == Verdict::kSlower && truth >= 1);
      least = std::min(least, seconds_of(row.variant.name));
      if (&row != &choice || comparison.is_baseline(row)) continue;
      ++duels;
      duels_covered += covers ? 1 : 0;
      half_widths.push_back(ratio.half_width());
    }
    ++trials;
    not_stock += comparison.is_baseline(choice) ? 0 : 1;
    best += seconds_of(choice.variant.name) <= 1.005 * least ? 1 : 0;
    any_false_verdict += is_false ? 1 : 0;
    all_covered += covers_all ? 1 : 0;
    late += clock > 1.1 * comparison.method.budget ? 1 : 0;
  }

  void show(const std::string& title) const {
    MESSAGE(title, ", of ", trials, ": a swap recommended ", not_stock, ", the best ", best,
            ", its interval covers ", duels_covered, " and is ±", format_percent(median(half_widths)),
            "; all intervals cover ", all_covered, ", any false verdict ", any_false_verdict,
            ", over budget ", late);
  }
};

int trials() { return std::getenv("FUZZ_ROUNDS") != nullptr ? std::stoi(std::getenv("FUZZ_ROUNDS")) : 400; }

// `noise` is that of a ratio in one round, and a budget is a number of runs.
Tally simulate(const Times& seconds_of, Method method, double noise, double huge_page_noise) {
  Tally tally;
  for (int seed = 0; seed < trials(); ++seed) {
    SimulatedMachine machine(seed, [&](const std::string& name) { return Truth{seconds_of(name)}; });
    machine.noise = noise / std::sqrt(2.0);
    machine.huge_page_noise = huge_page_noise;
    const Comparison comparison = compared(machine, kSeven, method, seed);
    tally.add(comparison, seconds_of, machine.clock());
  }
  return tally;
}

// Plays back rounds that were recorded in lockstep, drawn at random.
class RecordedMachine : public SimulatedMachine {
 public:
  using Recording = std::vector<std::map<std::string, double>>;

  RecordedMachine(uint64_t seed, const Recording& recording)
      : SimulatedMachine(seed, {}), recording_(recording) {}

  std::vector<RunResult> run_in_lockstep(const std::vector<Entrant>& entrants) override {
    const auto& round = recording_[random_() % recording_.size()];
    std::vector<RunResult> results(entrants.size());
    for (size_t index = 0; index < entrants.size(); ++index) {
      RunResult& result = results[index];
      clock_ += result.seconds = result.use.user_seconds = round.at(entrants[index].variant->name);
      result.use.peak_resident_bytes = recording_[0].at("stock") * 170 * kMiB;  // As jq's is.
      result.served_by = {{"library", "recorded"}};
    }
    return results;
  }

 private:
  const Recording& recording_;
};

}  // namespace

TEST_CASE("deciding: identical variants are rarely told apart") {
  require_real_speed();
  for (const Method& method : {Method{.budget = 14}, Method{.budget = 50}, Method{.budget = 200},
                               Method{.schedule = Schedule::kSequential, .budget = 100}}) {
    const Tally tally = simulate([](const std::string&) { return 1; }, method, 0.03, 0.065);
    tally.show(cat("identical, ", method.budget, " runs"));
    CHECK(tally.not_stock <= 0.05 * tally.trials);
    CHECK(tally.any_false_verdict <= 0.05 * tally.trials);
  }
}

TEST_CASE("deciding: a given rest, several inputs and resuming add no false verdicts") {
  require_real_speed();
  const Times same = [](const std::string&) { return 1; };
  std::map<std::string, Tally> tallies;
  for (int seed = 0; seed < trials(); ++seed) {
    SimulatedMachine machine(seed, [](const std::string&) { return Truth{}; });
    machine.noise = 0.03 / std::sqrt(2.0);
    machine.huge_page_noise = 0.065;
    tallies["a given rest"].add(compared(machine, kSeven, {.budget = 60, .rest = 5}, seed), same, 0);
    const Setup setup{.method = {.budget = 150}, .inputs = inputs_named({"a", "b", "c"})};
    tallies["three inputs"].add(log_of(machine, setup, kSeven, seed)->comparison(), same, 0);
    // The user goes on for as long as the answer is stock, and keeps the first other one.
    auto log = log_of(machine, {.method = {.budget = 30}}, kSeven, seed);
    for (int looks = 1; looks < 4 && recommend(log->comparison()).choice->id == 0; ++looks) {
      const std::vector<Event> earlier = events_to_resume(*log);
      log = log_of(machine, {.method = {.budget = 40}}, kSeven, seed, {}, as_listed, &earlier);
    }
    tallies["resumed up to three times"].add(log->comparison(), same, 0);
  }
  for (const auto& [title, tally] : tallies) {
    tally.show(title);
    CHECK(tally.not_stock <= 0.05 * tally.trials);
    CHECK(tally.any_false_verdict <= 0.05 * tally.trials);
  }
}

TEST_CASE("deciding: the confirmed interval covers the truth, although its row was picked from many") {
  require_real_speed();
  const Times tied = [](const std::string& name) { return name == "stock" ? 1.15 : 1; };
  const Times spread = [](const std::string& name) {
    return name == "stock" ? 1 : 1.1 - 0.025 * static_cast<double>(name.size());
  };
  for (const Times* times : {&tied, &spread}) {
    for (const double runs : {50, 200}) {
      const Tally tally = simulate(*times, {.budget = runs}, 0.03, 0.065);
      tally.show(cat(times == &tied ? "tied" : "spread", ", ", runs, " runs"));
      CHECK(tally.duels >= 0.95 * tally.trials);
      CHECK(tally.duels_covered >= 0.93 * tally.duels);
      CHECK(tally.late == 0);
    }
  }
}

TEST_CASE("deciding: a gain of 5% under 3% noise is proven with 50 runs") {
  require_real_speed();
  // The allocator that we would guess last, so that the order of trying is no help.
  const Times backend = [](const std::string& name) { return name.starts_with("tcmalloc") ? 1 / 1.05 : 1; };
  const Times one_row = [](const std::string& name) { return name == "tcmalloc" ? 1 / 1.05 : 1; };
  for (const Times* times : {&backend, &one_row}) {
    for (const double huge_page_noise : {0.0, 0.065}) {
      const Tally tally = simulate(*times, {.budget = 50}, 0.03, huge_page_noise);
      tally.show(cat("5% on ", times == &backend ? "one backend" : "one row", ", huge-page noise ",
                     huge_page_noise));
      // A lone row is harder to find: one disturbed run in the first round can hide it.
      CHECK(tally.best >= (times == &backend ? 0.9 : 0.83) * tally.trials);
    }
  }
}

TEST_CASE("deciding: recorded rounds of jq end with a proven mimalloc") {
  require_real_speed();
  for (const char* file : {"jq-25mb.csv", "jq-6mb.csv"}) {
    RecordedMachine::Recording recording;
    for (const std::string& line : split(*read_file(cat(SOURCE_DIR "/tests/samples/", file)), "\r\n")) {
      const Strings cells = split(line, ",");
      if (cells[0] == "round") continue;
      recording.resize(std::stoul(cells[0]));
      recording.back()[cells[1]] = std::stod(cells[2]);
    }
    const Times typical = [&](const std::string& name) {
      std::vector<double> logs;
      for (const auto& round : recording) logs.push_back(std::log(round.at("stock") / round.at(name)));
      return 1 / estimate_ratio(logs, 0.05)->estimate;
    };
    // The runs that the default minute has room for.
    const double run = recording[0].at("stock");
    Tally tally;
    int mimalloc = 0;
    for (int seed = 0; seed < 300; ++seed) {
      RecordedMachine machine(seed, recording);
      const Comparison comparison = compared(machine, kSeven, {.budget = std::min(60.0, 200 * run)}, seed);
      tally.add(comparison, typical, machine.clock());
      mimalloc += recommend(comparison).choice->variant.spec.backend == "mimalloc" ? 1 : 0;
    }
    tally.show(cat(file, ", mimalloc ", mimalloc));
    CHECK(tally.not_stock >= 0.95 * tally.trials);
    CHECK(mimalloc >= 0.85 * tally.trials);
    CHECK(median(tally.half_widths) <= 0.055);
    CHECK(tally.late == 0);
  }
}

TEST_CASE("deciding: a leader that fails its duel gives way to the next") {
  int rounds_seen = 0;
  SimulatedMachine machine(3, [&](const std::string& name) {
    // Its first two rounds flatter it.
    return Truth{name == "jemalloc" ? (++rounds_seen <= 2 ? 0.8 : 1.05) : name == "tcmalloc" ? 0.9 : 1};
  });
  const Comparison comparison = compared(machine, {"jemalloc", "tcmalloc", "mimalloc"}, {.budget = 70});
  CHECK(recommend(comparison).choice->variant.name == "tcmalloc");
}

TEST_CASE("deciding: spare time settles the other rows, and then it stops") {
  SimulatedMachine machine(5, [](const std::string& name) {
    return Truth{name == "mimalloc" ? 0.8 : name == "jemalloc" ? 1.5 : 1};
  });
  const Comparison comparison = compared(machine, {"mimalloc", "jemalloc", "tcmalloc"}, {.budget = 5000});
  CHECK(comparison.verdict(comparison.rows[1]) == Verdict::kFaster);
  CHECK(comparison.verdict(comparison.rows[2]) == Verdict::kSlower);
  CHECK(comparison.verdict(comparison.rows[3]) == Verdict::kSame);
  CHECK(comparison.rows[2].runs.size() < comparison.rows[3].runs.size());
  CHECK(machine.clock() < 1000);
  SimulatedMachine level(5, [](const std::string&) { return Truth{}; });
  CHECK_HAS(comparison_text(compared(level, kSeven, {.budget = 300}), {}),
            "Recommended: stock. Nothing gains more than 2% here.");
}

TEST_CASE("deciding: the budget is kept, and a small one goes to the likeliest") {
  const auto truth = [](const std::string& name) { return Truth{name == "mimalloc+thp" ? 8.0 : 10.0}; };
  for (int budget = 5; budget < 400; budget += 9) {
    SimulatedMachine machine(budget, truth);
    compared(machine, kSeven, {.budget = static_cast<double>(budget)}, budget);
    CHECK_MESSAGE(machine.clock() <= std::max(1.1 * budget, 15.0), budget);
  }
  SimulatedMachine machine(1, truth);
  machine.has_outliers = false;  // Over ten seconds they average out.
  const std::string text = comparison_text(compared(machine, kSeven, {.budget = 120, .rest = 0}), {});
  for (const char* part :
       {"Recommended: mimalloc+thp", "left these untried: glibc+thp", "would give every row a turn"})
    CHECK_HAS(text, part);
  const Comparison unbounded = compared(machine, kSeven, {.budget = 60, .budget_was_given = false});
  CHECK_HAS(plan_line(unbounded), "The smallest useful comparison takes about");
  CHECK(recommend(unbounded).kind == Recommendation::kProven);
  CHECK_HAS(comparison_text(compared(machine, kSeven, {.budget = 20}), {}), "Nothing was compared");
}

TEST_CASE("deciding: the plan covers slow other commands, and the runs for --profile") {
  const auto truth = [](const std::string& name) {
    return Truth{name == "vs slow" ? 25.0 : name.starts_with("vs") ? 10 : 1};
  };
  SimulatedMachine machine(1, truth);
  machine.has_outliers = false;
  const Comparison unbounded = compared(machine, {"vs slow"}, {.budget_was_given = false});
  CHECK(unbounded.verdict(unbounded.rows[1]) == Verdict::kSlower);
  SimulatedMachine bounded(1, truth);
  CHECK_HAS(comparison_text(compared(bounded, {"vs 1", "vs 2", "vs 3", "vs 4"}, {.budget = 45}), {}),
            "Nothing was compared");
  CHECK(bounded.clock() < 50);
  CHECK(compared(machine, kSeven, {.budget = 5, .budget_was_given = false, .runs_afterwards = 12}).rounds >=
        4);
  CHECK_HAS(comparison_text(compared(machine, {"vs slow"}, {.runs = 1}), {}),
            "0.04x as fast as the baseline in one round");
}

TEST_CASE("deciding: with no spec that can run, it says so and asks for no time") {
  SimulatedMachine machine(1, [](const std::string&) { return Truth{}; });
  machine.is_tied = true;
  for (const Strings& rivals : {Strings{"mimalloc"}, Strings{"mimalloc", "vs other"}}) {
    const Comparison comparison = compared(machine, rivals, {});
    CHECK(recommend(comparison).kind == Recommendation::kTiedToAllocator);
    CHECK_FALSE(comparison.baseline().runs.empty());
    CHECK_LACKS(comparison_text(comparison, {}), "untried");
  }
}

TEST_CASE("deciding: Ctrl-C at any moment after the first round names the clear leader") {
  for (int moment = 11; moment < 45; ++moment) {
    SimulatedMachine machine(moment,
                             [](const std::string& name) { return Truth{name == "mimalloc" ? 0.5 : 1}; });
    machine.has_outliers = false;
    machine.interrupt_at = moment;
    const Comparison comparison = compared(machine, kSeven, {});
    CHECK_MESSAGE(recommend(comparison).choice->variant.name == "mimalloc", moment);
    CHECK(comparison.apparent_gain(comparison.rows[6], kTime) > 1.8);
  }
}

TEST_CASE("deciding: --runs times every row that often, and one round gives no verdict") {
  SimulatedMachine machine(1, [](const std::string& name) { return Truth{name == "mimalloc" ? 0.5 : 1}; });
  for (const Row& row : compared(machine, kSeven, {.runs = 7}).rows) CHECK(row.counted_rounds() == 7);
  const Comparison look = compared(machine, kSeven, {.runs = 1});
  CHECK(recommend(look).kind == Recommendation::kOneLook);
  for (const Row& row : look.rows) CHECK(look.verdict(row) != Verdict::kFaster);
}

TEST_CASE("deciding: the goal of memory picks the leanest within the limit on slowdown") {
  const auto truth = [](const std::string& name) {
    return name == "jemalloc+lean" ? Truth{1.5, 10.0 * kMiB}
                                   : Truth{1, (name == "glibc+trim=1" ? 40.0 : 100.0) * kMiB};
  };
  SimulatedMachine machine(1, truth);
  const Comparison comparison =
      compared(machine, {"glibc+trim=1", "tcmalloc", "jemalloc+lean"}, {.budget = 300}, 1,
               {.aim = Knob::kMemory, .weighs_memory = false, .max_slowdown = 0.2});
  CHECK_HAS(comparison_text(comparison, {}), "Recommended: glibc+trim=1. It needs 60% less memory");
}

TEST_CASE("deciding: Ctrl-C during the warm-up leaves no results") {
  SimulatedMachine machine(1, [](const std::string&) { return Truth{}; });
  machine.interrupt_at = 15;
  const Comparison comparison = compared(machine, {"mimalloc"}, {.runs = 5, .warmup = 20});
  CHECK(comparison.interrupted);
  CHECK(comparison.rounds == 0);
  CHECK(comparison.rows[1].runs.empty());
}

}  // namespace allocswap::testing
