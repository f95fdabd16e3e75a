#include "tests/harness.h"

namespace allocswap::testing {

TEST_CASE("tune: it finds what helps, within its limits") {
  require_real_speed();
  const Outcome outcome =
      run("allocswap tune -b tcmalloc --goal memory --max-slowdown 100% --budget 45s -r 9 sh -c 'probe idle "
          ">/dev/null'");
  for (const char* part :
       {"fresh rounds", "mean memory", "Recommended: tcmalloc+", "allocswap env --backend tcmalloc+"})
    CHECK_HAS(outcome.out, part);
  CHECK_HAS(run("allocswap tune --budget 2s --max-memory 1K true").out, "over --max-memory too");
  check_refusal("allocswap tune --budget 2s sleep 0.5", {"too small", "--budget"});
  const Json failing =
      run(R"sh(allocswap tune --budget 2s --export-json - sh -c 'case $LD_PRELOAD in *jemalloc*) exit 1;; esac')sh")
          .json();
  CHECK(item_with(failing["results"], "name", "jemalloc")["verdict"] == "failed");
}

// The server tells the load what it runs on, and the load scores that, so that no clock decides.
TEST_CASE("tune: for a server, the load's metric decides") {
  const Json result =
      run(R"sh(allocswap tune --budget 15s -r 4 --export-json - --ready log:serving --metric 'rate:higher:(\d+)' \
      --load 'case $(cat seen) in *jemalloc*decay_ms:-1*) echo 300;; *jemalloc*) echo 200;; *) echo 100;; esac' \
      -- sh -c 'echo "$LD_PRELOAD $MALLOC_CONF" >seen; echo serving; exec sleep 100')sh")
          .json();
  CHECK(result["recommended"] == "jemalloc+keep");
  CHECK(item_with(result["results"], "name", "jemalloc+keep")["speedup"]["estimate"] == doctest::Approx(3));
}

TEST_CASE("tune: a program that calls jemalloc's API gets jemalloc's settings") {
  const Json result = run("allocswap tune --budget 60s -r 2 --precision 50% --export-json - own_api").json();
  CHECK_HAS(result["notes"].dump(), "Tried");
  CHECK(item_with(result["results"], "name", "mimalloc")["verdict"] == "not-swapped");
}

TEST_CASE("tune: Ctrl-C gives the best so far, marked unconfirmed") {
  const Outcome outcome = shell(
      R"sh(allocswap tune --budget 10m --export-json r.json --prepare 'echo >>runs' \
      sh -c 'case $LD_PRELOAD in *mimalloc*) ;; *) sleep 0.2;; esac' &
      await 'test $(cat runs | wc -l) -gt 20'; kill -INT $!; wait $!)sh");
  CHECK(outcome.code == 130);
  CHECK_HAS(outcome.out, "Best so far, unconfirmed: mimalloc");
  CHECK(json_file("r.json")["interrupted"] == true);
}

}  // namespace allocswap::testing
