#include <random>

#include "launcher/measure/memory_trend.h"
#include "launcher/run/load_report.h"
#include "launcher/run/server.h"
#include "support/file.h"
#include "support/quantity.h"
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

// What the real tool printed.
std::string load_sample(const char* name) {
  const auto text = read_file(cat(SOURCE_DIR "/tests/samples/loads/", name, ".txt"));
  REQUIRE(text);
  return text.value_or("");
}

// An hour under load, read each second.
std::vector<RunResult> soak_with(const std::function<double(int)>& mebibytes) {
  auto history = std::make_shared<MemoryHistory>();
  for (int second = 0; second <= 3600; ++second) history->curve.add(second, mebibytes(second) * kMiB);
  history->load_start = 0;
  history->load_end = 3600;
  history->is_soak = true;
  std::vector<RunResult> runs(1);
  runs[0].history = history;
  return runs;
}

}  // namespace

TEST_CASE("loads: each tool's own output gives its figures") {
  struct Expected {
    const char *sample, *tool;
    double requests, throughput, mean_latency, tail_latency;
    bool has_fixed_length;
  };
  const auto agree = [](double found, double wanted) {
    return std::isnan(wanted) ? std::isnan(found) : std::abs(found / wanted - 1) < 1e-4;
  };
  for (const Expected& wanted : std::initializer_list<Expected>{
           {"wrk", "wrk", 12295, 12161.14, 0.97e-3, 6.24e-3, true},
           {"ab", "ab", 2000, 14331.06, 0.279e-3, 4e-3, false},
           {"hey", "hey", 2000, 4574.9, 0.8e-3, 8e-3, false},
           {"pgbench", "pgbench", 20617, 20848.33, 0.192e-3, NAN, true},
           {"redis", "redis-benchmark", 40000, 79207.9, 0.346e-3, 1.023e-3, false},
           {"redis-quiet", "redis-benchmark", NAN, 79207.9, NAN, NAN, false},
           {"redis-csv", "redis-benchmark", NAN, 68027.2, 0.465e-3, 1.943e-3, false},
           {"sysbench", "sysbench", 60020, 59786.8, 0.03e-3, 0.04e-3, false}}) {
    const LoadReport found = read_load_report(load_sample(wanted.sample));
    INFO(std::string(wanted.sample), ": ", found.requests, " ", found.throughput, " ", found.mean_latency,
         " ", found.tail_latency);
    CHECK(found.tool == wanted.tool);
    CHECK(agree(found.requests, wanted.requests));
    CHECK(agree(found.throughput, wanted.throughput));
    CHECK(agree(found.mean_latency, wanted.mean_latency));
    CHECK(agree(found.tail_latency, wanted.tail_latency));
    CHECK(found.has_fixed_length == wanted.has_fixed_length);
    CHECK(found.errors == 0);
  }
  CHECK(read_load_report("5 requests done, 12 requests per hour\n").tool.empty());
  CHECK(read_load_report(load_sample("ab") + load_sample("ab")).requests == 4000);
  CHECK(read_load_report(load_sample("ab")).tail.empty());
  CHECK(read_load_report(load_sample("wrk-errors")).tail == "max");
}

TEST_CASE("loads: each tool's errors are counted") {
  CHECK(read_load_report(load_sample("wrk-errors")).errors == 17039);
  CHECK(read_load_report(load_sample("wrk") + "  Socket errors: connect 1, read 2, write 4, timeout 8\n")
            .errors == 15);
  CHECK(read_load_report(load_sample("ab-errors")).errors == 500);
  CHECK(read_load_report(
            replace_all(load_sample("ab"), "Failed requests:        0",
                        "Failed requests:        9\n   (Connect: 0, Receive: 2, Length: 7, Exceptions: 0)"))
            .errors == 2);
  CHECK(read_load_report(load_sample("hey-errors")).errors == 200);
  CHECK(read_load_report(load_sample("hey-refused")).errors == 8);
  CHECK(read_load_report(load_sample("pgbench-errors")).errors == 280);
  CHECK(read_load_report(load_sample("redis") + load_sample("redis-errors")).errors == 1);
  CHECK(read_load_report(replace_all(load_sample("sysbench"), "errors:                      0", "errors: 3"))
            .errors == 3);
}

TEST_CASE("loads: a shell's own variable is no placeholder") {
  CHECK(expand_placeholder("{port} ${port} a{port}{port}", kPortPlaceholder, "80") == "80 ${port} a8080");
  CHECK_FALSE(has_placeholder("${dir}", kFolderPlaceholder));
}

TEST_CASE("loads: a soak tells a leak from a warm-up and from a sawtooth") {
  const auto leak = soak_with([](int second) { return 100 + second / 360.0 + second % 7; });
  CHECK(is_still_growing(leak));
  CHECK(memory_growth(leak).value / kMiB == doctest::Approx(10).epsilon(0.02));
  CHECK(memory_level(*leak[0].history).value / kMiB == doctest::Approx(110.5).epsilon(0.01));
  const auto cache = soak_with([](int second) { return std::min(second, 1200); });
  CHECK_FALSE(is_still_growing(cache));
  CHECK(memory_level(*cache[0].history).value == 1200 * kMiB);
  // Each tooth happens to be a little longer than the last.
  const auto sawtooth = soak_with([](int second) {
    int length = 400;
    for (; second >= length; length += 40) second -= length;
    return 20 + second / 10.0;
  });
  CHECK_FALSE(is_still_growing(sawtooth));
  int wanderers = 0, leakers = 0;
  for (int seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    double swing = 0;
    const auto wander = [&](int) {
      return 100 + (swing = 0.99 * swing + std::normal_distribution(0.0, 0.3)(random));
    };
    wanderers += is_still_growing(soak_with(wander)) ? 1 : 0;
    leakers +=
        is_still_growing(soak_with([&](int second) { return wander(second) + second / 90.0; })) ? 1 : 0;
  }
  MESSAGE("growing: ", wanderers, " that wander, and ", leakers, " that leak too");
  CHECK(wanderers <= 3);
  CHECK(leakers >= 90);
}

}  // namespace allocswap::testing
