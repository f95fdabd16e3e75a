// What is lost, held and free, in programs that know it.
#include "support/quantity.h"
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

constexpr double kAllBlocks = 4'000'000;

// What the program printed after "ready" is in the file "said".
Json inspected_while(const std::string& command) {
  run("start_patient ", command,
      "; allocswap inspect $patient --export-json j >text; touch stop; wait $patient");
  return json_file("j");
}

Json heap_of(const std::string& scenario) { return inspected_while("losses " + scenario)["heap"]; }

// The report of a running profile, once a census has made `condition` true of it.
Json report_once(const std::string& start, const std::string& condition) {
  run(start,
      R"sh(; await 'allocswap top $patient --snapshot p && allocswap report p --format json | jq -e ")sh",
      condition, R"sh(" >/dev/null'; seen=$?; touch stop; wait; exit $seen)sh");
  return run("allocswap report p --format json").json();
}

}  // namespace

TEST_CASE("census: inspect finds lost blocks and lost cycles, in any arena, with no attaching") {
  require_census();
  for (const char* scenario : {"plain", "in-thread", "without-main-thread", "cycles"}) {
    CAPTURE(std::string(scenario));
    CHECK(heap_of(scenario)["lost_bytes"].get<double>() == doctest::Approx(kAllBlocks).epsilon(0.02));
  }
  CHECK_HAS(run("cat text").out, "lost 3.81 MiB of what is live");
}

TEST_CASE("census: a block that is referenced is not lost, wherever its pointer is") {
  require_census();
  for (const char* scenario : {"in-register", "behind-coroutine", "in-epoll", "tagged", "in-shared-memory",
                               "swapped-out", "moving-queues"}) {
    CAPTURE(std::string(scenario));
    const Json heap = heap_of(scenario);
    CHECK(heap["lost_bytes"].is_null() == heap["not_examined"].is_string());
    CHECK((heap["lost_bytes"].is_null() || heap["lost_bytes"] == 0));
  }
  const Json holder = heap_of("global-map")["holders"][0];
  CHECK(holder["name"] == "sessions_by_id");
  CHECK(holder["bytes"].get<double>() == doctest::Approx(1.08 * kAllBlocks).epsilon(0.02));
  CHECK(inspected_while("env LD_PRELOAD=libjemalloc.so.2 losses plain")["heap"].is_null());
}

TEST_CASE("census: what inspect calls returnable is what malloc_trim returns") {
  require_census();
  for (const char* scenario : {"small-fragments", "large-fragments", "pinned-fragments"}) {
    CAPTURE(std::string(scenario));
    const Json report = inspected_while(cat("losses ", scenario));
    const double returned = run("tail -1 said").number();
    CHECK(std::abs(report["heap"]["returnable_bytes"].get<double>() - returned) < returned / 20 + kMiB);
    CHECK(report["heap"]["free_bytes"] > 32 * kMiB);
    CHECK(report["memory"]["live_bytes"] < 6 * kMiB);
  }
}

TEST_CASE("census: a large block beside a library's data is a block") {
  require_census();
  const Json report = inspected_while("losses beside-library");
  CHECK(report["regions"]["static_bytes"] < 2 * kMiB);
  CHECK(report["memory"]["live_bytes"] >= 64 * kMiB);
}

TEST_CASE("census: it copies no page of a forked tree, and counts shared pages once") {
  require_census();
  const Outcome outcome =
      run(R"sh(start_patient losses forked-writers 0; await '[ $(grep -c ready said) = 2 ]'
    own() { for pid in $patient $(pgrep -P $patient); do cat /proc/$pid/smaps_rollup; done | awk '/^Pss_Anon/ {sum += $2} END {print sum}'; }
    before=$(own); allocswap inspect $patient --export-json j >text; echo $(($(own) - before)); touch stop; wait)sh");
  CHECK(outcome.number() < 64);
  CHECK(json_file("j")["memory"]["live_bytes"].get<double>() == doctest::Approx(32.0 * kMiB).epsilon(0.05));
}

TEST_CASE("census: a profile proves a leak on every allocator, and names the caller that loses") {
  require_census();
  for (const std::string& backend : kBackends) {
    CAPTURE(backend);
    const Json report =
        report_once(cat("start_patient allocswap profile -o whole -b ", backend, " losses plain 2>/dev/null"),
                    ".totals.lost_bytes > 3e6");
    CHECK(report["verdict"] == "leak");
    CHECK(report["totals"]["lost_bytes"].get<double>() == doctest::Approx(kAllBlocks).epsilon(0.15));
    CHECK_HAS(report["findings"][0]["site"]["callers"].dump(), "audit_request");
    CHECK_LACKS(report["findings"][0]["site"]["callers"].dump(), "queue_reply");
  }
}

TEST_CASE("census: attached, it finds what was lost before, and top attaches for a snapshot") {
  require_census();
  const Json report = report_once(
      "start_patient losses plain; allocswap profile -o whole --pid $patient 2>log & await 'grep -q ttached "
      "log'",
      ".processes[0].census");
  CHECK(report["verdict"] == "leak");
  CHECK(report["findings"][0]["bytes"].get<double>() == doctest::Approx(kAllBlocks).epsilon(0.02));
  run("start_patient losses growing-map; allocswap top $patient --snapshot p; touch stop; wait $patient");
  CHECK(run("allocswap report p --format json").json()["attached"] == true);
}

TEST_CASE("census: --leaks finds a single block at the exit, and is a gate") {
  require_census();
  for (const std::string& backend : kBackends) {
    for (const char* scenario :
         {"lose-at-exit", "lose-in-child", "lose-in-ended-thread", "lose-beside-thread",
          "lose-and-exit-from-thread", "lose-and-exit-quickly"}) {
      // An allocator's own data may still point to a block that it has just given out.
      if (backend != "glibc" && std::string(scenario) != "lose-at-exit") continue;
      CAPTURE(backend);
      CAPTURE(std::string(scenario));
      const Json report = profile_of(cat("--leaks -b ", backend, " losses ", scenario));
      CHECK(report["totals"]["lost_bytes"] == 24);
      CHECK(report["verdict"] == "leak");
    }
    run("allocswap profile --leaks -o clean -b ", backend,
        " losses keep-at-exit && allocswap report clean --fail-on leak");
  }
  check_refusal("allocswap report p --fail-on growing,leak >/dev/null", {"--fail-on leak", "make_buffer"}, 1);
  check_refusal("allocswap report p --diff clean --fail-above lost=+10 >/dev/null",
                {"lost grew", "audit_request"}, 1);
  run("allocswap report p --diff clean --fail-above lost=+1K");
  CHECK_HAS(run("allocswap report p --metric lost --format folded").out, "audit_request");
  CHECK(shell("allocswap profile --leaks -o p sh -c 'losses lose-and-die; exit 7'").code == 7);
  CHECK_HAS(run("allocswap report p --fail-on leak").err, "1 process (losses) not examined at an exit");
  check_refusal("allocswap report p --fail-on lek", {"leak"});
  check_refusal("allocswap profile --leaks --pid $$", {"--exact"});
}

TEST_CASE("census: a program does not wait for a launcher that has died") {
  require_census();
  run(R"sh(start_patient allocswap profile --leaks -o p losses global-map; program=$(pgrep -P $patient -x losses)
    kill -9 $patient; touch stop; await "! grep -qs '^State:.[RS]' /proc/$program/status")sh");
}

TEST_CASE("census: a runtime that hides its pointers is not examined, and a gate says so") {
  require_census();
  require_programs({"node"});
  const Json report = profile_of("--leaks node -e 'Buffer.alloc(1e6)'");
  CHECK(report["totals"]["lost_bytes"].is_null());
  CHECK_HAS(report["census"], "not examined");
  check_refusal("allocswap report p --fail-on leak", {"could never fail"});
}

}  // namespace allocswap::testing
