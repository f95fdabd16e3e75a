// The search, on simulated runs.
#include "launcher/measure/recommendation.h"
#include "launcher/tune/search.h"
#include "tests/harness.h"
#include "tests/simulated_machine.h"

namespace allocswap::testing {
namespace {

struct Tuned {
  std::string spec;
  Ratio speedup;
};

Tuned tuned_on(SimulatedMachine& machine, uint64_t seed, double budget, Goal goal = {}, bool direct = false,
               std::optional<double> rest = {}) {
  goal.weighs_memory = false;
  SearchSpace space{{}, "madvise", direct};
  space.may_add_direct = machine.plt.all > 0;
  space.processors = std::isinf(machine.processors) ? 0 : machine.processors;
  for (const auto& [backend, version] : {std::pair{&glibc_backend(), Version{2, 36}},
                                         {&tcmalloc_backend(), {2, 10}},
                                         {&jemalloc_backend(), {5, 3}},
                                         {&mimalloc_backend(), {2, 0, 9}}})
    space.backends.push_back({Spec::of(backend->name, {}), backend, version});
  const auto log =
      log_of(machine, {.goal = goal, .method = {.budget = budget, .rest = rest}, .is_search = true}, {}, seed,
             {}, [&](Log& own, Workload& workload) { return search_candidates(own, workload, space); });
  const Comparison& comparison = log->comparison();
  CHECK(machine.clock() <= budget * 1.05);
  const Row& winner = *recommend(comparison).choice;
  return {winner.variant.name, comparison.speedup(winner).value_or(Ratio{})};
}

Tuned tuned(uint64_t seed, double budget, const std::function<Truth(const std::string&)>& truth,
            Goal goal = {}, bool direct = false) {
  SimulatedMachine machine(seed, truth);
  return tuned_on(machine, seed, budget, goal, direct);
}

}  // namespace

TEST_CASE("tune: with no true difference it recommends stock") {
  require_real_speed();
  int stock = 0;
  for (int seed = 0; seed < 200; ++seed)
    stock += tuned(seed, 200, [](const std::string&) { return Truth{}; }).spec == "stock" ? 1 : 0;
  MESSAGE("stock in ", stock, " of 200");
  CHECK(stock >= 190);
}

TEST_CASE("tune: the reported interval covers the true gain, although the winner was picked from many") {
  require_real_speed();
  int covered = 0, found = 0;
  for (int seed = 0; seed < 1000; ++seed) {
    const Ratio speedup =
        tuned(seed, 200, [](const std::string& name) { return Truth{name == "stock" ? 1.2 : 1}; }).speedup;
    covered += speedup.low <= 1.2 && 1.2 <= speedup.high ? 1 : 0;
    found += speedup.low > 1 ? 1 : 0;
  }
  MESSAGE("covered in ", covered, " of 1,000");
  CHECK(covered >= 930);
  CHECK(found >= 995);
}

TEST_CASE("tune: it finds the shortest spec that wins, within the limit on memory") {
  const auto truth = [](const std::string& name) {
    const bool keeps = name.starts_with("jemalloc") && contains(name, "+keep");
    return Truth{(name.starts_with("jemalloc") ? 0.85 : 1) * (keeps ? 0.8 : 1),
                 (keeps ? 200.0 : 100.0) * kMiB};
  };
  int shortest = 0;
  for (int seed = 0; seed < 20; ++seed) {
    const std::string name = tuned(seed, 400, truth).spec;
    CHECK_HAS(name, "+keep");
    shortest += name == "jemalloc+keep" ? 1 : 0;
    const std::string limited = tuned(seed, 400, truth, {.max_memory_growth = 0.1}).spec;
    CHECK(limited.starts_with("jemalloc"));
    CHECK_LACKS(limited, "+keep");
  }
  CHECK(shortest >= 15);
}

TEST_CASE("tune: it keeps no setting that does nothing, and loses little to the best") {
  require_real_speed();
  constexpr int kSeeds = 150;
  int with_idle_setting = 0, far_behind = 0;

  for (int seed = 0; seed < kSeeds; ++seed) {
    // Three backends lie close together, and only one modifier pays.
    const auto seconds_of = [&](const std::string& name) {
      const std::array backends{"tcmalloc", "jemalloc", "mimalloc"};
      double seconds = 0.5;
      for (size_t place = 0; place < backends.size(); ++place)
        seconds *=
            name.starts_with(backends[(place + seed) % 3]) ? 0.88 + 0.025 * static_cast<double>(place) : 1;
      return seconds * (contains(name, "+direct") && seed % 2 == 0 ? 0.96 : 1);
    };
    const std::string name =
        tuned(
            seed, 60, [&](const std::string& spec) { return Truth{seconds_of(spec)}; }, {}, true)
            .spec;
    with_idle_setting +=
        split(name, "+").size() > (contains(name, "+direct") && seed % 2 == 0 ? 2U : 1U) ? 1 : 0;
    far_behind += seconds_of(name) > 0.44 * 1.01 ? 1 : 0;
  }
  MESSAGE("of ", kSeeds, ", an idle setting in ", with_idle_setting, " and behind a usual one in ",
          far_behind);
  CHECK(with_idle_setting <= kSeeds / 15);
  CHECK(far_behind <= kSeeds / 30);
}

TEST_CASE("tune: huge pages that are slow in some rounds do not hide the best setting") {
  require_real_speed();
  const auto truth = [](const std::string& name) {
    const bool huge = contains(name, "+thp");
    const bool is_mimalloc = name.starts_with("mimalloc");
    const double share =
        (is_mimalloc ? 0.93 : 1) * (huge ? 0.72 : 1) * (is_mimalloc && contains(name, "+keep") ? 0.95 : 1);
    return Truth{.seconds = 0.35 * share, .cold_seconds = huge ? 0.11 : 0};
  };
  int best = 0;
  for (int seed = 0; seed < 100; ++seed) {
    SimulatedMachine machine(seed, truth);
    best += tuned_on(machine, seed, 60, {}, false, 0).spec.starts_with("mimalloc+thp+keep") ? 1 : 0;
  }
  MESSAGE("the best in ", best, " of 100");
  CHECK(best >= 75);
}

TEST_CASE("tune: a modifier that crashes the program does not cost it the backend") {
  const auto truth = [](const std::string& name) {
    return Truth{.seconds = name.starts_with("tcmalloc") ? 0.8 : 1, .crashes = contains(name, "+direct")};
  };
  for (int seed = 0; seed < 10; ++seed) CHECK(tuned(seed, 400, truth, {}, true).spec.starts_with("tcmalloc"));
}

TEST_CASE("tune: +prefault is tried only beside a free core, on a heap that grows") {
  const auto chooses_it = [](double processors, double mebibytes, double seconds_with_it) {
    SimulatedMachine machine(1, [&](const std::string& name) {
      return Truth{(contains(name, "+thp") ? 0.8 : 1) * (contains(name, "+prefault") ? seconds_with_it : 1),
                   mebibytes * kMiB};
    });
    machine.processors = processors;
    return contains(tuned_on(machine, 1, 200).spec, "+prefault");
  };
  CHECK(chooses_it(2, 200, 0.9));
  CHECK(!chooses_it(2, 200, 1));
  CHECK(!chooses_it(1, 200, 0.9));
  CHECK(!chooses_it(2, 10, 0.9));
}

TEST_CASE("tune: +direct is tried unasked, unless the PLT has been seen to be cold") {
  const auto outcome = [](PltSamples plt, double seconds_with_it) -> std::string {
    bool is_tried = false;
    SimulatedMachine machine(1, [&](const std::string& name) {
      is_tried |= contains(name, "+direct");
      return Truth{(contains(name, "+thp") ? 0.8 : 1) * (contains(name, "+direct") ? seconds_with_it : 1)};
    });
    machine.plt = plt;
    return contains(tuned_on(machine, 1, 80).spec, "+direct") ? "chosen" : is_tried ? "tried" : "untried";
  };
  CHECK(outcome({100, 5}, 0.9) == "chosen");
  CHECK(outcome({100, 5}, 1) == "tried");
  CHECK(outcome({100, 1}, 0.9) == "chosen");
  CHECK(outcome({1000, 1}, 0.9) == "untried");
  CHECK(outcome({1, 0}, 0.9) == "chosen");
}

TEST_CASE("tune: Ctrl-C names no runner-up while stock leads") {
  for (int moment = 30; moment < 200; moment += 10) {
    SimulatedMachine machine(moment,
                             [](const std::string& name) { return Truth{name == "stock" ? 1 : 1.3}; });
    machine.interrupt_at = moment;
    machine.has_outliers = false;  // One could rightly put another spec in the lead for a while.
    CHECK(tuned_on(machine, moment, 200).spec == "stock");
  }
}

TEST_CASE("tune: a program that links jemalloc is tried on glibc, or else on jemalloc's settings") {
  for (const bool is_tied : {false, true}) {
    SimulatedMachine machine(1, [](const std::string& name) {
      return Truth{name.starts_with("glibc") ? 0.6 : name == "jemalloc+thp" ? 0.8 : 1};
    });
    machine.own = "jemalloc";
    machine.is_tied = is_tied;
    CHECK(tuned_on(machine, 1, 400).spec.starts_with(is_tied ? "jemalloc+thp" : "glibc"));
  }
}

TEST_CASE("tune: the goal of memory keeps to the limit on slowdown") {
  const auto truth = [](const std::string& name) {
    if (contains(name, "+lean")) return Truth{1.5, 10.0 * kMiB};
    return Truth{1, (name.starts_with("glibc+trim") ? 40.0 : 100.0) * kMiB};
  };
  for (int seed = 0; seed < 10; ++seed) {
    CHECK_HAS(tuned(seed, 400, truth, {.aim = Knob::kMemory, .max_slowdown = 0.2}).spec, "glibc+trim=1");
    CHECK(tuned(seed, 400, truth, {.aim = Knob::kMemory, .max_slowdown = 1}).spec.ends_with("+lean"));
  }
}

}  // namespace allocswap::testing
