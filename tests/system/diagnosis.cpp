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

TEST_CASE("diagnosis: a leak is found though it is slow, late, freed at the exit, or in a worker") {
  for (const char* sample : {"slow-leak", "late-leak", "freed-at-exit", "leak-then-idle", "forking-server"})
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
  CHECK_HAS(finding_of(diagnosed_as("growing", "batch-job"), "growing")["evidence"],
            "Still growing when it ended");
}

TEST_CASE("diagnosis: a run that is too short has no verdict") {
  CHECK(run("allocswap report $SOURCE/tests/samples/version-2.profile --format json").json()["verdict"] ==
        "unknown");
}

TEST_CASE("diagnosis: growth in a few large steps is not called steady") {
  const Json finding = run(report_line("leak-in-steps"), "--format json").json()["findings"].at(0);
  CHECK(contains(Strings{"leak", "growing"}, finding["kind"].get<std::string>()));
  CHECK_HAS(finding["evidence"], "keep_session");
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
  CHECK_HAS(finding_of(diagnosed_as("outside-malloc", "two-causes"), "leak")["evidence"], "keep_session");
}

}  // namespace allocswap::testing
