// How a profile splits resident memory, on programs whose parts are known.
#include <functional>

#include "processor/processor.h"
#include "support/quantity.h"
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

Json profile_at_rest(const std::string& scenario, const std::string& backend = "glibc") {
  return profile_of(cat("-b ", backend, " growth ", scenario, " 40 wait"));
}

double mebibytes(const Json& bytes) { return bytes.get<double>() / kMiB; }

}  // namespace

TEST_CASE("resident: after a fork, what one side keeps is live though the other has freed it") {
  for (const auto& [scenario, backend] :
       {std::pair{"parent-frees", "glibc"}, {"child-frees", "glibc"}, {"parent-frees", "tcmalloc"}}) {
    CHECK(mebibytes(profile_at_rest(scenario, backend)["memory"]["live_bytes"]) ==
          doctest::Approx(60).epsilon(0.1));
  }
}

TEST_CASE("resident: what the allocator holds is told from what is live") {
  for (const std::string& backend : kBackends) {
    const Json memory = profile_at_rest("fragmentation", backend)["memory"];
    CHECK(mebibytes(memory["live_bytes"]) == doctest::Approx(7.5).epsilon(0.1));
    CHECK(mebibytes(memory["allocator_bytes"]) == doctest::Approx(80).epsilon(0.15));
  }
}

TEST_CASE("resident: the program's mappings are told from the allocator's") {
  for (const char* backend : {"glibc", "tcmalloc+thp", "jemalloc", "mimalloc+thp"}) {
    CAPTURE(std::string(backend));
    const Json report = profile_at_rest("mmap-leak", backend);
    CHECK_HAS(report["mappings"][0]["function"], "map_segment");
    CHECK(mebibytes(report["mappings"][0]["resident_bytes"]) == doctest::Approx(20).epsilon(0.1));
    CHECK(mebibytes(report["memory"]["live_bytes"]) == doctest::Approx(20).epsilon(0.1));
    // Larger huge pages do hold more than this heap uses.
    if (processor::huge_page_size() == 2 * kMiB) CHECK(mebibytes(report["memory"]["allocator_bytes"]) < 16);
    for (const Json& site : report["mappings"]) CHECK_HAS(site["module"], "growth");
  }
}

TEST_CASE("resident: a mapping that is cut, overlaid or moved keeps only what is left of it") {
  const Json report = profile_at_rest("carved-mappings");
  REQUIRE(report["mappings"].size() == 2);
  CHECK_HAS(report["mappings"][0]["function"], "map_segment");
  CHECK(report["mappings"][0]["mapped_bytes"] == 64 * kMiB);
  CHECK(mebibytes(report["mappings"][0]["resident_bytes"]) == doctest::Approx(24).epsilon(0.01));
  CHECK(mebibytes(report["mappings"][1]["resident_bytes"]) == doctest::Approx(16).epsilon(0.01));
  const Json moved = profile_at_rest("mremap-growth")["mappings"][0];
  CHECK_HAS(moved["function"], "grow_segment");
  CHECK(mebibytes(moved["resident_bytes"]) == doctest::Approx(20.5).epsilon(0.01));
}

TEST_CASE("resident: thread stacks and files are outside the heap") {
  const Json stacks = profile_at_rest("thread-leak");
  CHECK(mebibytes(stacks["memory"]["outside_malloc_bytes"]) > 20);
  CHECK_HAS(stacks["findings"].dump(), "thread stacks");
  CHECK(profile_at_rest("file-mapping")["memory"]["file_bytes"] > 40 * kMiB);
}

TEST_CASE("resident: the parts add up to what the kernel counts") {
  const Json report = profile_at_rest("steady", "jemalloc");
  double sum = 0;
  for (const char* part : {"live_bytes", "allocator_bytes", "outside_malloc_bytes", "file_bytes"})
    sum += mebibytes(report["memory"][part]);
  CHECK(sum == doctest::Approx(mebibytes(report["resources"]["peak_rss_bytes"])).epsilon(0.05));
  CHECK(mebibytes(report["memory"]["live_bytes"]) == doctest::Approx(40).epsilon(0.05));
}

TEST_CASE("resident: a part that cannot be known is shown as unknown") {
  const Json memory =
      profile_of("sh -c 'env -i ALLOCSWAP_RECORDING= $P/growth steady 1 wait; :'")["memory_timeline"];
  CHECK(std::any_of(memory.begin(), memory.end(), [](const Json& parts) {
    return parts["resident_bytes"] > 40 * kMiB && parts["allocator_bytes"].is_null();
  }));
}

TEST_CASE("resident: what the runtimes keep on purpose is set aside") {
  const Json totals = profile_of("growth idle 1")["totals"];
  CHECK(totals["leaked_bytes"] == 0);
  CHECK(totals["runtime_bytes"] > 1000);
}

}  // namespace allocswap::testing
