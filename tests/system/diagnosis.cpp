// Why memory grows, on programs whose cause is known. bench/ measures how often each verdict is right.
#include <functional>

#include "processor/processor.h"
#include "support/quantity.h"
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

// A slow machine affords few looks at a short run, and one that stalls bends its curve. So a run may be
// repeated, at twice the length.
Json profile_until(const std::string& arguments, int rounds,
                   const std::function<bool(const Json&)>& is_enough) {
  for (;; rounds *= 2) {
    Json report = profile_of(cat(arguments, " ", rounds, " >truth"));
    if (rounds >= 2400 || (report["memory_timeline"].size() >= 8 && is_enough(report))) return report;
  }
}

Json diagnosed_as(const std::string& verdict, const std::string& scenario,
                  const std::string& backend = "glibc", size_t findings = 0) {
  Json report = profile_until(cat("-b ", backend, " growth ", scenario), 150, [&](const Json& found) {
    return found["verdict"] == verdict && found["findings"].size() >= findings;
  });
  REQUIRE_MESSAGE(report["verdict"] == verdict, scenario, " on ", backend, ": ", report["findings"].dump());
  return report;
}

Json finding_of(const Json& report, const char* kind) { return item_with(report["findings"], "kind", kind); }

double mebibytes(const Json& bytes) { return bytes.get<double>() / kMiB; }

}  // namespace

TEST_CASE("diagnosis: a leak has its site and its rate, and leads the report") {
  for (const std::string& backend : kBackends) {
    const Json leak = finding_of(diagnosed_as("leak", "steady-leak", backend), "leak");
    CHECK_HAS(leak["site"]["function"], "keep_session");
    CHECK(mebibytes(leak["bytes_per_second"]["estimate"]) == doctest::Approx(25).epsilon(0.3));
  }
  CHECK(run("allocswap report p").out.starts_with("Leak: "));
  CHECK_LACKS(run("allocswap report p").out, "No wasteful pattern");
  CHECK(run("allocswap report p --ignore keep_session --format json").json()["verdict"] == "steady");
}

TEST_CASE("diagnosis: a leak is found though it is slow, late, freed at the exit, or in a worker") {
  for (const char* scenario : {"slow-leak", "late-leak", "freed-at-exit", "leak-then-idle", "forking-server"})
    CHECK_HAS(finding_of(diagnosed_as("leak", scenario), "leak")["site"]["function"], "keep_session");
}

TEST_CASE("diagnosis: a full cache and a batch job are no leaks") {
  CHECK(diagnosed_as("steady", "bounded-cache")["memory"]["live_bytes"] > 20 * kMiB);
  CHECK_HAS(finding_of(diagnosed_as("growing", "batch-job"), "growing")["evidence"],
            "Still growing when it ended");
  CHECK(profile_of("true")["verdict"] == "unknown");
  // By chance, the few samples of this cache's index went on rising after it was full.
  CHECK(run("allocswap report $SOURCE/tests/samples/full-cache.profile --format json").json()["verdict"] ==
        "steady");
}

TEST_CASE("diagnosis: growth in a few large steps is not called steady") {
  const Json finding =
      profile_until("growth leak-in-steps", 300, [](const Json&) { return true; })["findings"].at(0);
  CHECK(contains(Strings{"leak", "growing"}, finding["kind"].get<std::string>()));
  CHECK_HAS(finding["evidence"], "keep_session");
}

TEST_CASE("diagnosis: after a fork, what one side keeps is live though the other has freed it") {
  for (const auto& [scenario, backend] :
       {std::pair{"parent-frees", "glibc"}, {"child-frees", "glibc"}, {"parent-frees", "tcmalloc"}}) {
    CHECK(mebibytes(diagnosed_as("steady", scenario, backend)["memory"]["live_bytes"]) ==
          doctest::Approx(60).epsilon(0.1));
  }
}

TEST_CASE("diagnosis: held memory comes with a line that can be pasted") {
  for (const std::string& backend : kBackends) {
    const Json memory = diagnosed_as("held-memory", "fragmentation", backend)["memory"];
    CHECK(mebibytes(memory["live_bytes"]) == doctest::Approx(7.5).epsilon(0.1));
    CHECK(mebibytes(memory["allocator_bytes"]) == doctest::Approx(80).epsilon(0.15));
  }
  diagnosed_as("held-memory", "burst");
  const std::string line = run("allocswap report p | grep 'allocswap compare'").out;
  CHECK_HAS(line, "--goal memory -b glibc+trim");
  CHECK_HAS(run(replace_all(line, "--goal", "-r 1 --goal")).out, "glibc+trim");
}

TEST_CASE("diagnosis: the program's mappings are told from the allocator's") {
  for (const char* backend : {"glibc", "tcmalloc+thp", "jemalloc", "mimalloc+thp"}) {
    const Json report = diagnosed_as("outside-malloc", "mmap-leak", backend);
    CHECK_HAS(finding_of(report, "outside-malloc")["site"]["function"], "map_segment");
    CHECK(mebibytes(report["memory"]["live_bytes"]) == doctest::Approx(20).epsilon(0.1));
    // Larger huge pages do hold more than this heap uses.
    if (processor::huge_page_size() == 2 * kMiB) CHECK_LACKS(report["findings"].dump(), "held-memory");
    for (const Json& site : report["mappings"]) CHECK_HAS(site["module"], "growth");
  }
  CHECK(run("allocswap report p --ignore map_segment --format json").json()["verdict"] == "steady");
  CHECK_HAS(run("allocswap report p --focus nothing_of_the_kind").out, "Check the patterns");
  CHECK_HAS(run("allocswap profile -o idle growth idle 30; allocswap report p --diff idle").out,
            "memory outside malloc from");
}

TEST_CASE("diagnosis: a mapping that is cut or overlaid keeps only what is left of it") {
  const Json report = diagnosed_as("outside-malloc", "carved-mappings");
  REQUIRE(report["mappings"].size() == 2);
  CHECK_HAS(report["mappings"][0]["function"], "map_segment");
  CHECK(report["mappings"][0]["mapped_bytes"] == 64 * kMiB);
  CHECK(mebibytes(report["mappings"][0]["resident_bytes"]) == doctest::Approx(24).epsilon(0.01));
  CHECK(mebibytes(report["mappings"][1]["resident_bytes"]) == doctest::Approx(16).epsilon(0.01));
}

TEST_CASE("diagnosis: mremap, thread stacks, a file and two causes at once are each named") {
  CHECK_HAS(diagnosed_as("outside-malloc", "mremap-growth")["findings"][0]["evidence"], "grow_segment");
  CHECK_HAS(diagnosed_as("outside-malloc", "thread-leak")["findings"][0]["evidence"], "thread stacks");
  CHECK(diagnosed_as("file-pages", "file-mapping")["memory"]["file_bytes"] > 80 * kMiB);
  CHECK_HAS(finding_of(diagnosed_as("outside-malloc", "two-causes", "glibc", 2), "leak")["evidence"],
            "keep_session");
}

TEST_CASE("diagnosis: the parts add up to what the kernel counts") {
  const Json report = diagnosed_as("steady", "steady", "jemalloc");
  double sum = 0;
  for (const char* part : {"live_bytes", "allocator_bytes", "outside_malloc_bytes", "file_bytes"})
    sum += mebibytes(report["memory"][part]);
  CHECK(sum == doctest::Approx(mebibytes(report["timeline"].back()["rss_bytes"])).epsilon(0.05));
  CHECK(mebibytes(report["memory"]["live_bytes"]) == doctest::Approx(40).epsilon(0.05));
}

TEST_CASE("diagnosis: a part that cannot be known is shown as unknown") {
  const Json memory =
      profile_of("sh -c 'growth idle 50 & env -i $P/growth steady 50; wait'")["memory_timeline"];
  CHECK(std::any_of(memory.begin(), memory.end(), [](const Json& parts) {
    return parts["resident_bytes"] > 40 * kMiB && parts["allocator_bytes"].is_null();
  }));
}

TEST_CASE("diagnosis: what the runtimes keep on purpose is set aside") {
  const Json totals = profile_of("growth idle 1")["totals"];
  CHECK(totals["leaked_bytes"] == 0);
  CHECK(totals["runtime_bytes"] > 1000);
}

}  // namespace allocswap::testing
