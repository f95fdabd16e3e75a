#include "support/quantity.h"
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

// Its text is in the file "text".
Json inspected(const std::string& command) {
  run("start_patient ", command, " && allocswap inspect $patient --export-json j >text && stop_patient");
  return json_file("j");
}

void check_served(const std::string& command, const std::string& allocator, const std::string& route) {
  const Json report = inspected(command);
  CAPTURE(command);
  CHECK_HAS(report["served_by"].at(report["processes"].back()["allocator"].get<std::string>()), allocator);
  CHECK(report["processes"].back()["route"] == route);
}

}  // namespace

TEST_CASE("inspect: it names the allocator of a swap, a preload, a link and a stock program") {
  check_served("patient sleep", "glibc 2.", "stock");
  check_served("allocswap -b glibc+arena_max=2 patient sleep", "glibc 2.", "swap");
  for (const std::string backend : {"tcmalloc", "jemalloc", "mimalloc"})
    check_served(cat("allocswap -b ", backend, " patient sleep"), backend + " ", "swap");
  check_served("env LD_PRELOAD=libjemalloc.so.2 patient sleep", "jemalloc 5.", "preload");
  check_served("patient_on_jemalloc sleep", "jemalloc 5.", "linked");
  check_served("allocswap -b mimalloc patient_on_jemalloc sleep", "mimalloc", "swap");
  check_served("allocswap -b glibc patient_on_jemalloc sleep", "glibc", "swap");
  check_served("allocswap --stats patient_on_jemalloc sleep", "jemalloc", "linked");
}

TEST_CASE("inspect: it shows the allocator's own variables, and no others") {
  const Json report = inspected(
      "env SECRET=hunter2 MALLOC_SECRET=hunter2 MALLOC_ARENA_MAX=3 "
      "allocswap -b glibc+tcache_count=9+mxfast=0 patient sleep");
  const std::string text = run("cat text").out;
  for (const char* setting : {"MALLOC_ARENA_MAX=3", "tcache_count=9", "mxfast=0"}) CHECK_HAS(text, setting);
  CHECK_LACKS(text + report.dump(), "hunter2");
}

TEST_CASE("inspect: it says where the memory is, in a whole tree, and what did not take effect") {
  const Json report = inspected("patient cache");
  CHECK(report["regions"]["main_heap_bytes"].get<double>() / kMiB == doctest::Approx(82).epsilon(0.05));
  CHECK(report["memory"]["resident_bytes"].get<double>() / kMiB == doctest::Approx(86).epsilon(0.1));
  CHECK(inspected("env LD_PRELOAD=libjemalloc.so.2 patient cache")["memory"]["live_bytes"].is_null());
  CHECK_HAS(run("cat text").out, "allocswap profile --pid");
  CHECK(inspected("patient small-pages")["regions"]["stack_bytes"] < kMiB);
  CHECK(inspected("patient workers")["processes"].size() >= 2);
  CHECK_HAS(inspected("env LD_PRELOAD=/nowhere/libjemalloc.so.2 patient sleep")["notes"][0],
            "did not take effect");
  CHECK(inspected("allocswap -b mimalloc+nothp patient sleep")["processes"][0]["huge_pages_disabled"] ==
        true);
}

TEST_CASE("inspect: a server that has overwritten its environment still shows its preload") {
  const Json report = run("LD_PRELOAD=libjemalloc.so.2 perl -e '$0 = q(server ) x 9; open F, q(>up); sleep "
                          "50' & await 'test -e up'\n"
                          "allocswap inspect $! --export-json -; kill $!")
                          .json();
  CHECK_HAS(report["served_by"].begin()->get<std::string>(), "jemalloc");
  CHECK(report["processes"][0]["settings"].is_null());
}

TEST_CASE("inspect: a program goes by the link that started it, and a lost preload leaves a doubt") {
  run("cp $P/patient file; ln -s file alias; cp $P/libbump.so lost.so\n"
      "start_patient env LD_PRELOAD=$PWD/lost.so ./alias sleep; rm lost.so\n"
      "allocswap inspect $patient >text && stop_patient");
  const std::string text = run("cat text").out;
  CHECK_HAS(text, "alias runs on");
  CHECK((contains(text, "runs on lost.so") || contains(text, "lost.so can no longer")));
}

TEST_CASE("inspect: it refuses what is no process") {
  check_refusal("allocswap inspect", {"needs a pid"});
  check_refusal("allocswap inspect nginx", {"PID", "nginx"});
  check_refusal("allocswap inspect 2147483647", {"no process"});
}

}  // namespace allocswap::testing
