#include "tests/harness.h"

namespace allocswap::testing {

// A number that never varies decides each of these, so the search ends by itself, long before its budget.
TEST_CASE("tune: it finds what helps, and lists what failed") {
  const Outcome outcome = run(
      R"sh(allocswap tune --budget 1h -r 2 -b jemalloc,tcmalloc --no-direct --export-json r.json --metric 'score:higher:(\d+)' \
      'case $LD_PRELOAD in *jemalloc*) exit 1;; *tcmalloc*) echo 2;; *) echo 1;; esac')sh");
  for (const char* part : {"fresh rounds", "Recommended: tcmalloc", "allocswap env --backend tcmalloc"})
    CHECK_HAS(outcome.out, part);
  CHECK(item_with(json_file("r.json")["results"], "name", "jemalloc")["verdict"] == "failed");
  check_refusal("allocswap tune --budget 2s sleep 0.5", {"too small", "--budget"});
}

// The server tells the load what it runs on, and the load scores that, so that no clock decides.
TEST_CASE("tune: for a server, the load's metric decides") {
  const Json result =
      run(R"sh(allocswap tune --budget 1h -b jemalloc,mimalloc -r 4 --export-json - --ready log:serving --metric 'rate:higher:(\d+)' \
      --load 'case $(cat seen) in *jemalloc*decay_ms:-1*) echo 300;; *jemalloc*) echo 200;; *) echo 100;; esac' \
      -- sh -c 'echo "$LD_PRELOAD $MALLOC_CONF" >seen; echo serving; exec sleep 100')sh")
          .json();
  CHECK(result["recommended"] == "jemalloc+keep");
  CHECK(item_with(result["results"], "name", "jemalloc+keep")["speedup"]["estimate"] == doctest::Approx(3));
}

TEST_CASE("tune: a program that calls jemalloc's API gets jemalloc's settings") {
  const Json result = run("allocswap tune --budget 1h -r 2 --precision 50% --export-json - own_api").json();
  CHECK_HAS(result["notes"].dump(), "Tried");
  CHECK(item_with(result["results"], "name", "mimalloc")["verdict"] == "not-swapped");
}

TEST_CASE("tune: Ctrl-C gives the best so far, marked unconfirmed") {
  const Outcome outcome = shell(
      R"sh(allocswap tune --budget 1h --export-json r.json --metric 'score:higher:(\d+)' \
      --prepare 'echo >>runs; test $(wc -l <runs) -lt 20 || sleep 100' \
      'case $LD_PRELOAD in *mimalloc*) echo 2;; *) echo 1;; esac' &
      await 'test $(cat runs | wc -l) = 20'; kill -INT $!; wait $!)sh");
  CHECK(outcome.code == 130);
  CHECK_HAS(outcome.out, "Best so far, unconfirmed: mimalloc");
  CHECK(json_file("r.json")["interrupted"] == true);
}

}  // namespace allocswap::testing
