// The heap's figures and stacks, on programs whose truth is known.
#include <cmath>

#include "processor/processor.h"
#include "tests/harness.h"

namespace allocswap::testing {

TEST_CASE("figures: a small heap's peak is right in a long run, on every backend") {
  constexpr double kTruth = 250'000;
  double mean_margin = 0;  // One run's is wide now and then.
  for (const std::string& backend : kBackends) {
    const Json report = profile_of(cat("-b ", backend, " heaps small 6000000"));
    const double peak = report["totals"]["peak_bytes"];
    const double margin = report["totals"]["peak_margin_bytes"];
    // The C++ runtime may hold 73 KB more.
    const double others = profile_of(cat("-b ", backend, " heaps small 0"))["totals"]["peak_bytes"];
    CHECK_MESSAGE(std::abs(peak - others - kTruth) < 0.03 * kTruth, backend);
    CHECK(margin > 0);
    mean_margin += margin / static_cast<double>(kBackends.size());
    CHECK(report["totals"]["leaked_bytes"].get<double>() < others + 1000);
    double of_sites = 0;
    for (const Json& site : report["sites"]) of_sites += site["peak"]["estimate"].get<double>();
    CHECK(of_sites == doctest::Approx(peak).epsilon(0.02));
    for (const Json& point : report["timeline"]) CHECK(point["live_bytes"] < 1.2 * peak);
  }
  CHECK(mean_margin < 0.3 * kTruth);
}

TEST_CASE("figures: the peak is right with heavy padding, and with many threads") {
  for (const char* scenario : {"padded", "threads"}) {
    const auto peak = [&](const char* mode) {
      return profile_of(cat(mode, " -b jemalloc heaps ", scenario, " 2000000"))["totals"]["peak_bytes"]
          .get<double>();
    };
    CHECK_MESSAGE(peak("") == doctest::Approx(peak("--exact")).epsilon(0.1), scenario);
  }
}

TEST_CASE("figures: the peak is right after pages have changed their size, and held aligned blocks") {
  for (const std::string& backend : kBackends) {
    const Json totals = profile_of(cat("-b ", backend, " heaps mixed-sizes 1500000"))["totals"];
    CHECK_MESSAGE(totals["peak_bytes"].get<double>() == doctest::Approx(20'000 * 128).epsilon(0.08), backend);
    CHECK_MESSAGE(totals["leaked_bytes"] < 150'000, backend);
  }
}

TEST_CASE("figures: leaks late in a long life are placed, and --sample-interval fixes the gap") {
  const Json report = profile_of("heaps late-leaks 20000000");
  CHECK(report["totals"]["leaked_bytes"].get<double>() == doctest::Approx(10e6).epsilon(0.05));
  CHECK(site_of(report, "make<>")["leaked"]["estimate"].get<double>() == doctest::Approx(10e6).epsilon(0.05));
  // The gap that adapts follows the machine's speed, so only a fixed one gives a bar that can be checked.
  const Json fixed = site_of(profile_of("--sample-interval 100k heaps late-leaks 2000000"), "make<>");
  CHECK(fixed["samples"].get<double>() == doctest::Approx(410e6 / 102'400).epsilon(0.1));
  CHECK(fixed["leaked"]["margin"].get<double>() < 1e6);
  check_refusal("allocswap profile --sample-interval 0 true", {"from 1 B"});
  check_refusal("allocswap profile --exact --sample-interval 1M true", {"leave out"});
}

TEST_CASE("figures: a site that mostly leaks shows its blocks' age") {
  for (const char* mode : {"", "--exact"}) {
    const Json site = site_of(profile_of(cat(mode, " heaps mostly-kept")), "make<>");
    CHECK(site["mostly_unfreed"] == true);
    CHECK(site["typical_lifetime_seconds"] > 0);
  }
}

TEST_CASE("figures: peaks that never coincided are not added") {
  CHECK(profile_of("heaps in-turn")["totals"]["peak_bytes"].get<double>() ==
        doctest::Approx(10e6).epsilon(0.02));
  CHECK_HAS(run("allocswap report p").out, "peaks, summed");
}

TEST_CASE("stacks: a deep one keeps its root, and the gap is marked") {
  const auto stack_of = [](const char* depth) {
    return run("allocswap profile -o p heaps deep ", depth,
               " 2>/dev/null; allocswap report p --format folded | grep descend")
        .out;
  };
  CHECK_LACKS(stack_of("80"), "missing");
  const std::string deep = stack_of("500");
  CHECK(deep.starts_with(processor::kHasFastUnwinder ? "_start;" : "__libc_start_main;"));
  CHECK_HAS(deep, "descend<>;[frames missing];descend<>");
  CHECK(stack_of("50000").starts_with("[frames missing];descend<>"));
}

TEST_CASE("stacks: generated code is followed, and named from its map") {
  require_fast_unwinder();
  const std::string show = " 2>/dev/null); allocswap report p --format folded --metric bytes | grep ' 4242$'";
  const std::string named = run("map=$(allocswap profile -o p heaps generated 1", show, " && rm $map").out;
  CHECK(named.starts_with("_start;"));
  CHECK_HAS(named, "generated_code;JS:*render app.js:7;make<>");
  CHECK_HAS(run("(allocswap profile -o p heaps generated 0", show).out,
            "generated_code;[code in no file];make<>");
}

TEST_CASE("names: a map that another user could have written is not used") {
  require_fast_unwinder();
  Strings changes{"true", "chmod 666"};
  if (geteuid() == 0) changes.emplace_back("chown 65534");
  for (const std::string& change : changes) {
    const std::string report = run("allocswap profile -o p sh -c 'heaps generated 1 >map; ", change,
                                   " $(cat map)'; rm $(cat map); allocswap report p --format folded")
                                   .out;
    CHECK_MESSAGE(contains(report, "JS:*render") == (change == "true"), change);
  }
}

TEST_CASE("names: attaching finds an old map, in the process's own /tmp and under its own pid") {
  require_fast_unwinder();
  const std::string apart =
      "unshare -rmpf --kill-child --mount-proc sh -c 'mount -t tmpfs tmp /tmp; exec \"$@\"' - ";
  if (shell(apart + "heaps").code != 0) skip("namespaces are not allowed here");
  CHECK_HAS(run(apart,
                "heaps generated 60000 >map & await 'test -s map'; sleep 3.1\n"
                "allocswap profile -o p --duration 0.3 --pid $(pgrep -P $!); touch stop; wait; allocswap "
                "report p --format folded")
                .out,
            "JS:*render");
}

}  // namespace allocswap::testing
