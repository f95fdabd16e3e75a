// The statistics of a trial on live traffic, on simulated fleets.
#include <numbers>
#include <random>

#include "launcher/fleet/judgement.h"
#include "launcher/fleet/promql.h"
#include "support/moment.h"
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

using fleet::Arm;

// How the second arm differs from stock and from the third.
struct Difference {
  double gain = 1, saving = 1;
  double hours_to_be_killed = INFINITY;  // It leaks until its memory has doubled.
  double hours_to_crash = INFINITY;
  double share_never_seen = 0;
};

// Hosts differ by 15%, starts by 2% and hours by 3%. The load swings by 60% in a day, and costs more when it
// is low.
class SimulatedFleet {
 public:
  SimulatedFleet(uint64_t seed, Difference difference, double hours_of_life = 24)
      : random_(seed), difference_(difference), hours_of_life_(hours_of_life) {
    constexpr size_t kInstances = 50;
    fleet.arms = {"stock", "second", "third"};
    fleet.lists.emplace_back(3, 1.0 / 3);
    fleet.window = kHour, fleet.has_work = true, fleet.instances = fleet.hosts = kInstances;
    for (size_t host = 0; host < kInstances; ++host) {
      hosts_.push_back({factor(0.15), factor(0.15), factor(0.3), hours_of_life * uniform()});
      restart(host, 0);
    }
  }

  void pass_an_hour() {
    const double of_day = 1 + 0.3 * std::sin(2 * std::numbers::pi * hour_ / 24);
    for (size_t index = 0; index < hosts_.size(); ++index) {
      Host& host = hosts_[index];
      const bool is_second = fleet.starts[host.start].arm == 1;
      const double began = fleet.starts[host.start].began / kHour;
      const double dies =
          is_second ? began + std::min(difference_.hours_to_be_killed, difference_.hours_to_crash) : INFINITY;
      const double ends = std::min(host.next_restart, dies);
      if (ends < hour_ + 1) {
        fleet.starts[host.start].has_ended = true;
        fleet.starts[host.start].last_seen = ends * kHour;
        host.next_restart += ends == dies ? 0 : hours_of_life_;
        restart(index, ends);
      } else {
        const double load = host.load * of_day * factor(0.1),
                     leaked = is_second ? (hour_ + 0.5 - began) / difference_.hours_to_be_killed : 0;
        const double cores =
            host.cost * host.luck * (load + 0.1) * factor(0.03) / (is_second ? difference_.gain : 1);
        const double bytes = 1e9 * host.size * host.memory_luck * (0.9 + 0.1 * load) * (1 + leaked) *
                             factor(0.01) / (is_second ? difference_.saving : 1);
        fleet.starts[host.start].readings.push_back(
            {hour_, static_cast<float>(cores), static_cast<float>(bytes), static_cast<float>(load)});
      }
      fleet.starts[host.start].last_seen = (hour_ + 1) * kHour;
    }
    fleet.until = ++hour_ * kHour;
  }

  // Looks so many hours apart until `is_over`, and says whether that came in time.
  bool watch(int hours, int between, const std::function<bool(const fleet::Judgement&)>& is_over,
             const Goal& goal = {}) {
    while (hour_ < hours) {
      pass_an_hour();
      if (hour_ % between == 0 && is_over(judge(fleet, goal))) return true;
    }
    return false;
  }

  fleet::Judgement after(int hours, const Goal& goal = {}) {
    while (hour_ < hours) pass_an_hour();
    return judge(fleet, goal);
  }

  fleet::Fleet fleet;

 private:
  static constexpr double kHour = 3600;
  struct Host {
    double cost, size, load, next_restart;
    double luck = 1, memory_luck = 1;
    size_t start = 0;
  };

  double uniform() { return std::uniform_real_distribution<>()(random_); }
  double factor(double spread) { return std::exp(spread * normal_(random_)); }

  void restart(size_t index, double hour) {
    size_t arm = random_() % 3;
    while (arm == 1 && uniform() < difference_.share_never_seen) arm = random_() % 3;
    Host& host = hosts_[index];
    host.luck = factor(0.02), host.memory_luck = factor(0.02), host.start = fleet.starts.size();
    fleet.starts.push_back({.arm = arm, .host = index, .list = 1, .began = hour * kHour});
  }

  std::mt19937_64 random_;
  std::normal_distribution<> normal_;
  Difference difference_;
  double hours_of_life_;
  std::vector<Host> hosts_;
  int hour_ = 0;
};

constexpr int kWeek = 7 * 24;

bool has_false_verdict(const fleet::Judgement& found) {
  return std::any_of(found.arms.begin(), found.arms.end(), [](const Arm& arm) {
    return contains(std::vector{Verdict::kFaster, Verdict::kSlower, Verdict::kFailed}, arm.cpu.verdict) ||
           contains(std::vector{Verdict::kFaster, Verdict::kSlower}, arm.memory.verdict);
  });
}

bool recommends_second(const fleet::Judgement& found) { return found.choice == 1; }

void check_rates(int fleets, int between) {
  int false_verdicts = 0, proven = 0, missed = 0, leaks_recommended = 0;
  for (int seed = 0; seed < fleets; ++seed) {
    false_verdicts += SimulatedFleet(seed, {}).watch(kWeek, between, has_false_verdict) ? 1 : 0;
    bool was_proven = false, has_missed = false;
    SimulatedFleet(seed + fleets, {.gain = 1.03}).watch(3 * 24, between, [&](const fleet::Judgement& found) {
      const Ratio gain = found.arms[1].cpu.gain.value_or(Ratio{1, 0, 2});
      has_missed |= gain.low > 1.03 || gain.high < 1.03;
      was_proven |= recommends_second(found);
      return false;
    });
    proven += was_proven ? 1 : 0, missed += has_missed ? 1 : 0;
    // From a leak that kills at once to one that hardly beats the daily restart.
    const Difference leak{.gain = 1.1, .hours_to_be_killed = 2.0 + seed % 22};
    leaks_recommended +=
        SimulatedFleet(seed + 2 * fleets, leak).watch(kWeek, between, recommends_second) ? 1 : 0;
  }
  MESSAGE("of ", fleets, " fleets: a false verdict in ", false_verdicts, ", 3% proven within three days in ",
          proven, ", an interval that ever missed it in ", missed, ", a leak recommended in ",
          leaks_recommended);
  CHECK(false_verdicts <= fleets / 20);
  CHECK(proven >= fleets * 9 / 10);
  CHECK(missed <= fleets / 20);
  CHECK(leaks_recommended == 0);
}

}  // namespace

TEST_CASE("fleet: few verdicts are false, a small gain is proven, and a leak is never recommended") {
  require_real_speed();
  check_rates(44, 6);
}

// It takes minutes. bench/fleets.py runs it.
TEST_CASE("fleet: the same on 400 fleets, looked at every hour" * doctest::skip()) { check_rates(400, 1); }

TEST_CASE("fleet: an arm that crashes, or dies before it is seen, is not recommended") {
  for (int seed = 0; seed < 4; ++seed) {
    SimulatedFleet crashing(seed, {.gain = 1.1, .hours_to_crash = 16});
    CHECK(!crashing.watch(kWeek, 6, recommends_second));
    CHECK(crashing.after(kWeek).arms[1].objection == Arm::kDies);
    CHECK(crashing.after(kWeek).arms[1].cpu.verdict == Verdict::kFailed);
    const fleet::Judgement found = SimulatedFleet(seed, {.gain = 1.1, .share_never_seen = 0.6}).after(kWeek);
    CHECK(found.choice != 1);
    CHECK(found.arms[1].objection == Arm::kMissing);
  }
}

TEST_CASE("fleet: a change of shares fails no arm, and a suspicion does not end the trial") {
  // Long lives at 9 to 1, and then short ones at 1 to 1.
  fleet::Fleet ramp{.arms = {"stock", "other"},
                    .lists = {{}, {0.9, 0.1}, {0.5, 0.5}},
                    .window = 60,
                    .hosts = 1,
                    .starts = {},
                    .left_out = {},
                    .warnings = {}};
  for (int index = 0; index < 400; ++index) {
    const bool is_early = index < 200;
    ramp.starts.push_back({.arm = index % (is_early ? 10 : 2) == 0 ? 1U : 0U,
                           .list = is_early ? 1U : 2U,
                           .last_seen = (is_early ? 36'000.0 : 3600.0) + index % 7,
                           .has_ended = true});
  }
  CHECK(judge(ramp, {}).arms[1].objection != Arm::kDies);

  int suspicions = 0;
  SimulatedFleet(1, {.gain = 1.1, .share_never_seen = 0.3})
      .watch(kWeek, 6, [&](const fleet::Judgement& found) {
        const Arm& arm = found.arms[1];
        if (arm.objection != Arm::kMissing || arm.cpu.verdict != Verdict::kFaster) return false;
        ++suspicions;
        CHECK(found.open != 0);
        return false;
      });
  CHECK(suspicions > 0);
}

TEST_CASE("fleet: without restarts only a large gain shows, and it says how much more it needs") {
  const fleet::Judgement small = SimulatedFleet(1, {.gain = 1.03}, INFINITY).after(48);
  CHECK(small.crossed_hosts == 0);
  CHECK(small.choice == 0);
  CHECK(small.open != 0);
  CHECK(small.times_the_starts > 2);
  CHECK(SimulatedFleet(1, {.gain = 1.5}, INFINITY).after(48).arms[1].cpu.verdict == Verdict::kFaster);
}

TEST_CASE("fleet: lives that are too short to show growth still give a choice") {
  const fleet::Judgement found = SimulatedFleet(1, {.gain = 1.1}, 3).after(24);
  CHECK(!found.arms[0].growth);
  CHECK(found.choice == 1);
}

TEST_CASE("fleet: growth that may be noise holds an arm back, and only clear growth settles it") {
  const fleet::Judgement slight = SimulatedFleet(1, {.gain = 1.1, .hours_to_be_killed = 160}).after(48);
  CHECK(slight.arms[1].objection == Arm::kGrows);
  CHECK(slight.open == 1);
  CHECK(slight.is_only_held_back);
  const fleet::Judgement clear = SimulatedFleet(1, {.gain = 1.1, .hours_to_be_killed = 50}).after(48);
  CHECK(clear.arms[1].objection == Arm::kGrows);
  CHECK(clear.open != 1);
}

TEST_CASE("fleet: nobody is told to wait for an arm that has left the list") {
  SimulatedFleet trial(1, {.gain = 1.03}, INFINITY);
  const size_t open = trial.after(48).open;
  REQUIRE(open != 0);
  trial.fleet.lists.emplace_back(3, 0.5)[open] = 0;
  trial.fleet.starts.back().list = 2;
  CHECK(trial.after(48).open != open);
}

TEST_CASE("fleet: a goal of memory takes the leanest arm that is not too slow") {
  const Goal goal{.aim = Knob::kMemory, .weighs_memory = false, .max_slowdown = 0.05};
  CHECK(SimulatedFleet(2, {.gain = 0.98, .saving = 1.3}).after(96, goal).choice == 1);
  CHECK(SimulatedFleet(2, {.gain = 0.9, .saving = 1.3}).after(96, goal).arms[1].objection == Arm::kSlowdown);
  CHECK(SimulatedFleet(2, {.gain = 1.03, .saving = 0.5}).after(96).arms[1].objection == Arm::kCostsMemory);
}

TEST_CASE("fleet: a user's part of a query stays in its place") {
  CHECK(fleet::parse_matchers(R"( job="a\"}", zone=~'x|y', )", "") == R"({job="a\"}", zone=~'x|y',})");
  CHECK(fleet::parse_selector("app:requests{path!~`\\d}`}", "") == "app:requests{path!~`\\d}`}");
  for (const char* text : {R"(job="a"} or up{job="b")", "job=a", R"(job="a" #)", R"(job="a\")",
                           "{job=\"a\"}[5m]", "job=\"a\n\""})
    CHECK_THROWS_AS(fleet::parse_matchers(text, ""), Error);
  for (const char* text : {"", "rate(a[5m])", "a[1m]) or (b", "a # b", "a offset 1d", "a{} b"})
    CHECK_THROWS_AS(fleet::parse_selector(text, ""), Error);
  CHECK_THROWS_AS(fleet::parse_label("pod) (up", ""), Error);
}

TEST_CASE("fleet: a time is a date or a duration before now") {
  setenv("TZ", "UTC", 1);
  for (const char* text : {"2026-03-01", "2026-03-01 00:00", "2026-03-01t00:00:00z",
                           "2026-03-01T01:00:00.000+01:00", "2026-03-01 00:00:00 UTC", "1772323200"})
    CHECK(parse_moment(text, "") == 1772323200);
  CHECK(std::abs(parse_moment("1w", "") - parse_moment("6d 24h", "")) < 60);
  for (const char* text : {"7", "03/01/2026", "2026-02-30", "12:00", "yesterday", "infinite-past"})
    CHECK_THROWS_AS(parse_moment(text, ""), Error);
}

}  // namespace allocswap::testing
