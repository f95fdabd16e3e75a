// Why memory grows, on programs whose cause is known. A verdict rests on times, so it is judged on recorded
// profiles, and bench/ measures how often a live one is right.
#include <functional>

#include "support/quantity.h"
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

std::string report_line(const std::string& sample) {
  return cat("allocswap report $SOURCE/tests/samples/growth/", sample, ".profile ");
}

Json diagnosed_as(const std::string& verdict, const std::string& sample, const std::string& options = "") {
  Json report = run(report_line(sample), options, " --format json").json();
  REQUIRE_MESSAGE(report["verdict"] == verdict, sample, ": ", report["findings"].dump());
  return report;
}

Json finding_of(const Json& report, const char* kind) { return item_with(report["findings"], "kind", kind); }

double mebibytes_a_second(const Json& finding) {
  return finding["bytes_per_second"]["estimate"].get<double>() / kMiB;
}

}  // namespace

TEST_CASE("diagnosis: a leak has its site and its rate, and leads the report") {
  const Json leak = finding_of(diagnosed_as("leak", "steady-leak"), "leak");
  CHECK_HAS(leak["site"]["function"], "keep_session");
  CHECK(mebibytes_a_second(leak) == doctest::Approx(25).epsilon(0.1));
  CHECK(run(report_line("steady-leak")).out.starts_with("Leak: "));
  CHECK_LACKS(run(report_line("steady-leak")).out, "No wasteful pattern");
  diagnosed_as("steady", "steady-leak", "--ignore keep_session");
}

TEST_CASE("diagnosis: a leak is found though it is slow, late, in steps, or in a worker") {
  for (const char* sample : {"slow-leak", "late-leak", "leak-in-steps", "leak-then-idle", "forking-server"})
    CHECK_HAS(finding_of(diagnosed_as("leak", sample), "leak")["site"]["function"], "keep_session");
}

TEST_CASE("diagnosis: after attaching, a leak is told from a full cache whose blocks are being replaced") {
  const Json leak = finding_of(diagnosed_as("leak", "attached-leak"), "leak");
  CHECK_HAS(leak["site"]["function"], "keep_session");
  CHECK(mebibytes_a_second(leak) == doctest::Approx(2.5).epsilon(0.2));
  CHECK(site_of(diagnosed_as("steady", "attached-cache"), "cache_entry")["leaked"]["estimate"] > 0);
}

TEST_CASE("diagnosis: a full cache, a fork and a batch job are no leaks") {
  // By chance, the few samples of the index in "full-cache" went on rising after it was full.
  for (const char* sample : {"steady", "bounded-cache", "full-cache", "parent-frees"})
    diagnosed_as("steady", sample);
  CHECK_HAS(finding_of(diagnosed_as("finished", "batch-job"), "finished")["site"]["function"], "load_table");
}

TEST_CASE("diagnosis: what is referenced is growing, though the total is flat or its workers are replaced") {
  for (const char* sample : {"freed-at-exit", "flat-total", "recycled-workers"})
    CHECK_HAS(finding_of(diagnosed_as("growing", sample), "growing")["site"]["function"], "keep_session");
  CHECK(finding_of(diagnosed_as("growing", "growing-map"), "growing")["held_by"] == "sessions_by_id");
  CHECK_HAS(run(report_line("growing-map")).out, "held by sessions_by_id");
}

TEST_CASE("diagnosis: growth has the time that is left until its control group's limit") {
  const Json finding =
      run("zcat <$SOURCE/tests/samples/growth/steady-leak.profile | "
          R"sh(sed 's/"memory_limit":[0-9.e+]*/"memory_limit":1073741824/' | allocswap report - --format json)sh")
          .json()["findings"][0];
  CHECK(finding["seconds_to_limit"].get<double>() == doctest::Approx((1024 - 40) / 25.0).epsilon(0.15));
  CHECK_HAS(finding["evidence"], "control group's limit in");
}

TEST_CASE("diagnosis: a profile from before the census claims no leak") {
  const std::string line = "allocswap report $SOURCE/tests/samples/version-2-growth.profile ";
  const Json finding = finding_of(run(line, "--format json --fail-on leak").json(), "growing");
  CHECK_HAS(finding["evidence"], "not examined");
  CHECK_HAS(finding["site"]["function"], "keep_session");
  check_refusal(line + "--metric lost", {"--leaks"});
}

TEST_CASE("diagnosis: copies, a block that is being written and a shared segment each get their own words") {
  const Json copied = finding_of(diagnosed_as("copied", "forked-writers"), "copied");
  CHECK_HAS(copied["site"]["function"], "cache_entry");
  CHECK(copied["bytes"].get<double>() == doctest::Approx(64.0 * kMiB).epsilon(0.1));
  const Json filling = finding_of(diagnosed_as("growing", "filling-block"), "growing");
  CHECK_HAS(filling["site"]["function"], "make_zeros");
  CHECK_HAS(filling["advice"], "fixed size");
  const Json advice =
      finding_of(diagnosed_as("outside-malloc", "shared-segment"), "outside-malloc")["advice"];
  CHECK_HAS(advice, "It is shared, and counts once. Its size is fixed, at 96.0 MiB");
  CHECK_LACKS(advice, "munmap");
}

TEST_CASE("diagnosis: a run that is too short has no verdict") {
  CHECK(run("allocswap report $SOURCE/tests/samples/version-2.profile --format json").json()["verdict"] ==
        "unknown");
}

TEST_CASE("diagnosis: held memory is split into what trimming returns, and what survivors pin") {
  const Json pinned = finding_of(diagnosed_as("held-memory", "pinned-fragments"), "held-memory");
  CHECK(pinned["pinned_bytes"] > 32 * kMiB);
  CHECK_HAS(pinned["site"]["function"], "cache_entry");
  CHECK_HAS(pinned["advice"], "--load 'YOUR_LOAD'");
  CHECK(finding_of(diagnosed_as("held-memory", "burst-beside-zeros"), "held-memory")["returnable_bytes"] >
        72 * kMiB);
}

TEST_CASE("diagnosis: held memory comes with a line that can be pasted") {
  diagnosed_as("held-memory", "fragmentation");
  const std::string line = run(report_line("burst"), "| grep 'allocswap compare'").out;
  CHECK_HAS(line, "--goal memory -b glibc+trim");
  CHECK_HAS(run(replace_all(line, "--goal", "-r 1 --goal")).out, "glibc+trim");
}

TEST_CASE("diagnosis: a growing mapping has its site") {
  const Json report = diagnosed_as("outside-malloc", "mmap-leak");
  CHECK_HAS(finding_of(report, "outside-malloc")["site"]["function"], "map_segment");
  CHECK_LACKS(report["findings"].dump(), "held-memory");
  diagnosed_as("steady", "mmap-leak", "--ignore map_segment");
  CHECK_HAS(run(report_line("mmap-leak"), "--focus nothing_of_the_kind").out, "Check the patterns");
  CHECK_HAS(run(report_line("mmap-leak"), "--diff $SOURCE/tests/samples/growth/steady.profile").out,
            "memory outside malloc from");
}

TEST_CASE("diagnosis: mremap, thread stacks, a file and two causes at once are each named") {
  CHECK_HAS(diagnosed_as("outside-malloc", "mremap-growth")["findings"][0]["evidence"], "grow_segment");
  CHECK_HAS(diagnosed_as("outside-malloc", "thread-leak")["findings"][0]["evidence"], "thread stacks");
  diagnosed_as("file-pages", "file-mapping");
  CHECK_HAS(finding_of(diagnosed_as("leak", "two-causes"), "outside-malloc")["evidence"], "map_segment");
}

}  // namespace allocswap::testing
