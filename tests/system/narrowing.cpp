// Reports on part of a run, and figures that must agree in any report.
#include <random>

#include "support/quantity.h"
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

Json report_of(const std::string& sample, const std::string& options) {
  return run("allocswap report $SOURCE/tests/samples/growth/", sample, ".profile --format json ", options)
      .json();
}

double in_mebibytes(const Json& bytes) { return bytes.get<double>() / kMiB; }

void check_agreement(const Json& report) {
  const Json &totals = report["totals"], &memory = report["memory"];
  const auto number = [](const Json& value) { return value.is_null() ? 0 : value.get<double>(); };
  const double slack = 1 + static_cast<double>(report["sites"].size());  // Each is rounded.
  CHECK(number(memory["resident_bytes"]) <= number(report["resources"]["peak_rss_bytes"]) + slack);
  for (const char* part : {"live_bytes", "allocator_bytes", "outside_malloc_bytes", "file_bytes"})
    CHECK(number(memory[part]) <= number(memory["resident_bytes"]));
  if (report["processes"].size() == 1)
    CHECK(number(totals["leaked_bytes"]) <= number(totals["peak_bytes"]) + slack);
  CHECK(number(totals["lost_bytes"]) <= number(totals["leaked_bytes"]) + slack);
  double lost = 0;
  for (const Json& site : report["sites"]) {
    if (site["lost"].is_null()) continue;
    CHECK(site["lost"]["estimate"] <= site["leaked"]["estimate"]);
    lost += number(site["lost"]["estimate"]);
  }
  CHECK(std::abs(lost - number(totals["lost_bytes"])) <= slack);
  for (const Json& finding : report["findings"]) {
    if (finding.contains("returnable_bytes")) CHECK(finding["returnable_bytes"] <= finding["bytes"]);
    if (finding["kind"] == "held-memory" || finding["kind"] == "outside-malloc")
      CHECK(number(finding["bytes"]) <= number(report["resources"]["peak_rss_bytes"]));
  }
}

}  // namespace

TEST_CASE("narrowing: the totals, the verdict and the gate follow --from and --to") {
  // It loads 20 MiB at once, and loses 12.5 MiB in the last of its three half seconds.
  const Json early = report_of("late-leak", "--to 0.9s --fail-on leak"),
             late = report_of("late-leak", "--from 500ms");
  CHECK(early["verdict"] == "steady");
  CHECK(early["totals"]["lost_bytes"] == 0);
  CHECK(in_mebibytes(early["totals"]["peak_bytes"]) == doctest::Approx(20).epsilon(0.1));
  CHECK(late["verdict"] == "leak");
  CHECK(in_mebibytes(late["totals"]["leaked_bytes"]) == doctest::Approx(12.5).epsilon(0.15));
  CHECK(site_of(late, "load_table")["bytes"]["estimate"] == 0);
  CHECK(late["timeline"][0]["seconds"] >= 0.5);
  const std::string line = "allocswap report $SOURCE/tests/samples/growth/late-leak.profile ";
  check_refusal(line + "--from 1h", {"longer time"});
  check_refusal(line + "--from 2s --to 1s", {"later than"});
  check_refusal("allocswap report $SOURCE/tests/samples/version-2-growth.profile --to 1s", {"older profile"});
}

TEST_CASE("narrowing: --process keeps a pid, or the programs that match") {
  const Json whole = report_of("forking-server", "");
  size_t leaks = 0;
  for (const Json& process : whole["processes"]) {
    const Json one = report_of("forking-server", cat("--process ", process["pid"].get<int>()));
    CHECK(one["totals"]["allocations"] == process["totals"]["allocations"]);
    leaks += one["verdict"] == "leak" ? 1 : 0;
  }
  CHECK(leaks == 1);
  CHECK(report_of("forking-server", "--process '^gro'")["totals"] == whole["totals"]);
  check_refusal("allocswap report $SOURCE/tests/samples/growth/steady.profile --process nginx",
                {"matches nothing", "growth"});
}

TEST_CASE("narrowing: a chosen site has its own peak, though its process had that at another time") {
  profile_of("--exact growth two-stages");
  const Json totals = run("allocswap report p --focus cache_entry --format json").json()["totals"];
  CHECK(totals["allocations"] == 100);
  CHECK(totals["allocated_bytes"] == 100 * kKiB);
  CHECK(totals["peak_bytes"] == 100 * kKiB);
}

TEST_CASE(
    "narrowing: no end is above its peak, and no part above its whole, in random runs and parts of them") {
  std::mt19937 random(1);
  const Strings scenarios = split(run("growth").out, "\n");
  for (int round = 0; round < 8; ++round) {
    const std::string arguments =
        cat(round % 3 == 0 ? "--exact" : "", " -b ", kBackends[round % 4], " growth ",
            scenarios[random() % scenarios.size()], " ", 30 + random() % 30);
    CAPTURE(arguments);
    check_agreement(profile_of(arguments));
    check_agreement(run("allocswap report p --format json --ignore load_table").json());
  }
  for (const std::string& sample :
       split(run("cd $SOURCE/tests/samples/growth; basename -s .profile *.profile").out, "\n")) {
    const std::string window =
        sample == "full-cache" ? "" : cat("--from ", random() % 400, "ms --to ", 800 + random() % 900, "ms");
    CAPTURE(sample);
    CAPTURE(window);
    check_agreement(report_of(sample, ""));
    check_agreement(report_of(sample, window));
  }
}

}  // namespace allocswap::testing
