#include "tests/harness.h"

namespace allocswap::testing {
namespace {

constexpr const char* kFixedWork = " --load 'ab -q -k -n 1000 -c 4 http://127.0.0.1:{port}/' ";
constexpr const char* kSideBySide = "allocswap compare --side-by-side --export-json r.json ";

Json saved_row(size_t index) { return json_file("r.json")["results"][index]; }

}  // namespace

TEST_CASE("side by side: all servers are up at once, each with its own port, folder and allocator") {
  require_programs({"ab"});
  const Outcome outcome =
      run("mkdir scratch; TMPDIR=$PWD/scratch ", kSideBySide, "-r 2 -b jemalloc --export-html r.html ",
          "--prepare 'echo {port} >{dir}/port' --load 'test -z \"$LD_PRELOAD\" && test $(cat {dir}/port) = "
          "{port} && ",
          "ls scratch | wc -l >>folders && ab -q -k -n 1000 -c 4 http://127.0.0.1:{port}/' -- server {port}");
  for (const char* part : {"CPU/request", "requests/s", "latency", "side by side", "from ab's output"})
    CHECK_HAS(outcome.out, part);
  CHECK(run("sort -n folders | tail -1").out == "2\n");
  CHECK(run("ls -A scratch").out.empty());
  CHECK(json_file("r.json")["side_by_side"] == true);
  CHECK(saved_row(1)["served_by"].dump().find("jemalloc") != std::string::npos);
  CHECK(saved_row(1)["load"] == Json{{"tool", "ab"}, {"requests", 1000}, {"errors", 0}});
  CHECK(saved_row(1)["speedup"] == saved_row(1)["metrics"]["CPU per request"]["gain"]);
  CHECK_HAS(run("cat r.html").out, "Memory over time");
}

TEST_CASE("side by side: a server's start is not held against it") {
  require_programs({"ab"});
  run(kSideBySide, "-r 1 -b jemalloc --load 'ab -q -k -n 10 http://127.0.0.1:{port}/' ",
      R"sh(-- perl -e '1 while (times)[0] < 0.5; exec @ARGV' server {port})sh");
  CHECK(saved_row(0)["user"] >= 0.5);
  CHECK(10 * saved_row(0)["metrics"]["CPU per request"]["values"][0].get<double>() < 0.5);
}

TEST_CASE("side by side: a load of fixed length is never judged by its time") {
  require_programs({"wrk"});
  const std::string rest = " -b jemalloc --load 'wrk -t1 -c2 -d1s http://127.0.0.1:{port}/' -- server {port}";
  run(kSideBySide, "-r 2 --metric throughput", rest);
  CHECK(saved_row(1)["speedup"] == saved_row(1)["metrics"]["throughput"]["gain"]);
  CHECK(saved_row(1)["metrics"]["time"]["gain"].is_null());
  check_refusal(cat(kSideBySide, "--metric time", rest), {"fixed time", "throughput or cpu"});
}

TEST_CASE("side by side: errors and a dead server give no ratio") {
  require_programs({"ab"});
  const Outcome outcome =
      run(kSideBySide, "-r 2 -b jemalloc --vs 'server {port} status=503' --vs 'server {port} die=500'",
          kFixedWork, "-- server {port}");
  const auto row = [](const char* name) { return item_with(json_file("r.json")["results"], "name", name); };
  for (const char* name : {"server {port} status=503", "server {port} die=500"}) {
    CHECK(row(name)["verdict"] == "failed");
    CHECK(row(name)["speedup"].is_null());
  }
  CHECK_FALSE(row("jemalloc")["speedup"].is_null());
  CHECK_HAS(outcome.out, "1,000 errors");
  CHECK_HAS(outcome.out, "under the load");
  check_refusal(cat(kSideBySide, kFixedWork, "-- server {port} status=404"), {"errors", "-i"});
}

TEST_CASE("side by side: a few errors on stock cost no soak, and no line that worked before") {
  const std::string load =
      R"sh( -b jemalloc --export-json r.json --ready log:up --load 'sleep 0.05; )sh"
      R"sh(sed "s/^Failed requests:.*/Failed requests: 3/" $SOURCE/tests/samples/loads/ab.txt' )sh"
      "-- sh -c 'echo up {port}; exec sleep 100.75'";
  for (const char* mode : {"-r 2", "--soak 1s"}) {
    CHECK_HAS(run("allocswap compare ", mode, load).out, "a few errors on stock too");
    CHECK(saved_row(1)["verdict"] != "failed");
  }
  check_refusal("allocswap compare --side-by-side" + load, {"3 errors"});
  check_refusal("allocswap compare" + replace_all(load, "requests: 3", "requests: 300"), {"300 errors"});
}

TEST_CASE("side by side: a soak outlives Ctrl-Z, reports after Ctrl-C, and ends when it is pointless") {
  require_programs({"ab"});
  const std::string soak =
      "allocswap compare --soak 1h --export-json r.json -b jemalloc --prepare 'echo >>starts' "
      "--load 'echo >>loads; ab -q -k -n 1000 -c 4 http://127.0.0.1:{port}/' ";
  run("set -m; touch loads; ", soak,
      "-- server {port} & await '(($(wc -l <loads) > 8))'; kill -TSTP $!; await \"grep -q stopped "
      "/proc/$!/status\"; ",
      "kill -CONT $!; await '(($(wc -l <loads) > 16))'; kill -INT $!; await 'test -s r.json'");
  CHECK(run("wc -l <starts").number() == 4);
  CHECK(saved_row(1)["memory"]["level_bytes"] > 0);
  check_refusal(soak + "-- server {port} die=2500", {"under the load"});
  check_refusal(soak + "-- sh -c 'exec 9>lock; flock -n 9 && exec server {port}'", {"not beside the others"});
}

TEST_CASE("side by side: a line that cannot work is refused, with the cure") {
  check_refusal("allocswap compare --side-by-side -- server {port}", {"--load"});
  check_refusal("allocswap compare --side-by-side --load true -- server 8080",
                {"cannot share a port", "{port}"});
  check_refusal("allocswap compare --side-by-side --ready tcp:8080 --load true -- server {port}",
                {"tcp:{port}"});
  check_refusal("allocswap compare --load 'ab {port}' -- server {port}", {"--side-by-side"});
  check_refusal("allocswap compare --side-by-side --setup 'touch {dir}/a' --load true -- server {port}",
                {"--prepare"});
  check_refusal("allocswap compare --soak 2m --budget 1m --load true -- server {port}", {"--budget"});
  check_refusal("allocswap compare --side-by-side --metric latency --load true -- server {port}",
                {"wrk", "REGEX"});
  check_refusal(
      "mkdir 'a b'; TMPDIR=\"$PWD/a b\" allocswap compare --side-by-side --load 'ls {dir}' -- server {port}",
      {"TMPDIR"});
  CHECK(run("ls -A 'a b'").out.empty());
}

TEST_CASE("side by side: however it ends, nothing of ours is left, and nothing of the user's is gone") {
  run("mkdir scratch mine && echo kept >mine/file");
  for (const char* signal : {"INT", "TERM", "KILL"}) {
    CAPTURE(std::string(signal));
    run("rm -f loads; set -m; TMPDIR=$PWD/scratch allocswap compare --side-by-side -b jemalloc ",
        "--prepare 'ln -s $PWD/mine {dir}/link; mkdir {dir}/.shut; touch {dir}/.shut/a; chmod 0 "
        "{dir}/.shut' ",
        "--load 'echo >>loads; test $(ls scratch | wc -l) = 1 || { touch both; sleep 100.25; }' ",
        "-- server {port} leak=4321 & await 'test -f both'; rm both; kill -", signal, " $!; wait; ",
        "await 'test -z \"$(ls -A scratch)\"'; await '! pgrep -f \"^(server .* leak=4321|sleep 100.25)\"'");
    CHECK(run("cat mine/file").out == "kept\n");
  }
}

TEST_CASE("side by side: a port that someone else takes first costs a retry") {
  require_programs({"ab"});
  // The stranger answers with errors, so a load that reached it would fail.
  run("mkfifo ports; (read -r port <ports; exec server \"$port\" status=500) & trap 'kill $!' EXIT; ",
      kSideBySide,
      "-r 1 -b jemalloc --prepare 'echo {port} >>tried; test $(wc -l <tried) != 1 || { echo {port} >ports; "
      "until bash -c \": </dev/tcp/127.0.0.1/{port}\"; do sleep 0.02; done; }'",
      kFixedWork, "-- server {port}");
  CHECK(saved_row(0)["load"]["errors"] == 0);
  CHECK(saved_row(1)["times"].size() == 1);
}

TEST_CASE("side by side: servers that cannot be up together take turns") {
  require_programs({"ab"});
  const Outcome outcome = run(kSideBySide, "-r 2 -b jemalloc", kFixedWork,
                              "-- sh -c 'exec 9>lock; flock -n 9 && exec server {port}'");
  CHECK_HAS(outcome.out, "not beside the others");
  CHECK(json_file("r.json")["side_by_side"] == false);
  CHECK(saved_row(1)["times"].size() == 2);
}

TEST_CASE("side by side: a soak finds the spec that holds less") {
  const std::string soak =
      "allocswap compare --soak 1s --max-slowdown 1000% -b glibc+arena_max=1 --export-json r.json --ready "
      "log:up ";
  // It holds 200 MiB, but not on that spec.
  const std::string server =
      R"sh( -- perl -e '$held = "x"; $held x= 200 << 20 unless $ENV{GLIBC_TUNABLES}; warn "up {port}"; sleep')sh";
  CHECK_HAS(run(soak, "--metric 'rate:higher:(\\d+)' --load 'sleep 0.05; echo 1'", server).out,
            "growth an hour");
  CHECK(json_file("r.json")["recommended"] == "glibc+arena_max=1");
  CHECK(saved_row(0)["memory"]["level_bytes"] > 200 << 20);
  CHECK(saved_row(1)["memory"]["level_bytes"] < 100 << 20);
  CHECK(saved_row(0)["memory"]["growing"] == false);
}

TEST_CASE("side by side: tune searches, and confirms on fresh starts") {
  const Outcome outcome = run(
      "allocswap tune --side-by-side --budget 1h -r 2 -b mimalloc --export-json r.json --ready log:up ",
      R"sh(--metric 'rate:higher:(\d+)' --load 'cat {dir}/rate' -- sh -c )sh",
      R"sh('case $LD_PRELOAD in *mimalloc*) echo 2;; *) echo 1;; esac >{dir}/rate; echo up; exec sleep 100.75')sh");
  CHECK(json_file("r.json")["side_by_side"] == true);
  CHECK_HAS(outcome.out, "candidates. The figures come from fresh rounds alone");
  CHECK(saved_row(0)["metrics"]["rate"]["values"].size() == 2);
}

TEST_CASE("side by side: one server at a time points here when it settles nothing") {
  // Only jemalloc's figure changes from start to start, so its two ratios disagree.
  const Outcome outcome = run(
      R"sh(allocswap compare -r 2 -b jemalloc --ready log:up --metric 'rate:higher:(\d+)' --load 'cat rate' \
      -- sh -c 'case $LD_PRELOAD in *jemalloc*) echo >>n; wc -l <n;; *) echo 2;; esac >rate
                echo up; exec sleep 100.75')sh");
  CHECK_HAS(outcome.out, "--side-by-side");
}

}  // namespace allocswap::testing
