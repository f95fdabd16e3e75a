#include "launcher/system/port.h"
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

// Runs `script` while `patient leak` is served. There, $port is its port, and "get PATH" prints an answer.
Outcome while_served(const std::string& options, const std::string& script) {
  return run(
      "port=", free_port(),
      "; url=http://127.0.0.1:$port\n"
      "ask() { (exec 3<>/dev/tcp/127.0.0.1/$port; printf '%s HTTP/1.0\\r\\n\\r\\n' \"$1\" >&3; cat <&3); }\n"
      "get() { ask \"GET $1\"; }\n"
      "start_patient allocswap ",
      options, " --listen :$port patient leak || exit\n", script, "\nstop_patient");
}

double sample_of(const std::string& page, const std::string& series) {
  const size_t at = page.find(cat("\n", series, " "));
  REQUIRE_MESSAGE(at != std::string::npos, series, " is not in ", page);
  return std::stod(page.substr(at + series.size() + 2));
}

}  // namespace

TEST_CASE("listen: --stats serves counts and resident memory, and nothing that needs stacks") {
  const std::string page =
      while_served("--stats -b jemalloc", "get /metrics; get /debug/pprof/heap; ask 'POST /metrics'").out;
  CHECK_HAS(page, "# TYPE allocswap_allocations_total counter");
  CHECK(sample_of(page, "allocswap_allocations_total{backend=\"jemalloc\"}") >= 80 * 1024);
  CHECK(sample_of(page, "allocswap_resident_bytes{backend=\"jemalloc\",part=\"unsplit\"}") > 80e6);
  for (const char* answer : {"404", "records no call stacks", "405"}) CHECK_HAS(page, answer);
}

TEST_CASE("listen: profile serves the parts of memory, and profiles that Go's tool reads") {
  require_programs({"go"});
  const std::string out =
      while_served("profile -o p -b glibc",
                   "export HOME=$PWD; top() { go tool pprof -top -unit MB \"$url/debug/pprof/$1\" >$2; }\n"
                   "top heap heap; top allocs allocs; top 'heap?seconds=1' delta; go tool pprof -raw "
                   "$url/debug/pprof/heap >raw\n"
                   "get /metrics; get '/debug/pprof/heap?seconds=-1'")
          .out;
  CHECK(sample_of(out, "allocswap_resident_bytes{backend=\"glibc\",part=\"live\"}") > 70e6);
  CHECK_HAS(out, "400 Bad Request");
  CHECK_HAS(run("cat heap").out, "Type: inuse_space");
  CHECK_HAS(run("grep -A1 flat% heap").out, "cache_entry");
  CHECK_HAS(run("cat allocs").out, "Type: alloc_space");
  CHECK_HAS(run("cat delta").out, "keep_session");
  CHECK(run("sed -n 's/.* of \\(.*\\)MB total.*/\\1/p' delta").number() < 40);
  CHECK_HAS(run("cat delta").out, "Duration: 1s");
  CHECK_HAS(run("cat raw").out,
            "alloc_objects/count alloc_space/bytes inuse_objects/count inuse_space/bytes[dflt]");
  CHECK_LACKS(run("cat raw").out, "peak_space");
}

TEST_CASE("listen: clients that stall or flood hold up neither others nor the program's exit") {
  const std::string out =
      while_served(
          "profile -o p",
          "for _ in 1 2 3 4; do exec {idle}<>/dev/tcp/127.0.0.1/$port; done\n"
          "get '/debug/pprof/heap?seconds=3000' >/dev/null &\n"
          "(exec 3<>/dev/tcp/127.0.0.1/$port; head -c 1G /dev/zero | tr '\\0' a >&3) || echo cut off\n"
          "get /metrics")
          .out;
  CHECK_HAS(out, "cut off");
  CHECK_HAS(out, "allocswap_frees_total");
}

TEST_CASE("listen: clients that hang up give their places back") {
  while_served("profile -o p",
               "for _ in $(seq 20); do (exec 3<>/dev/tcp/127.0.0.1/$port\n"
               "printf 'GET /debug/pprof/heap?seconds=3000 HTTP/1.0\\r\\n\\r\\n' >&3; sleep 0.05); done\n"
               "await 'get /metrics | grep -q frees_total' || { stop_patient; exit 1; }");
}

TEST_CASE("listen: it is on loopback alone, and a port in use fails before the program starts") {
  const std::string out = while_served("--stats",
                                       "grep -i \":$(printf %04x $port) 00000000:0000 0A\" /proc/net/tcp\n"
                                       "allocswap --stats --listen $port touch ran 2>&1; echo status $?; ls")
                              .out;
  CHECK_HAS(out, " 0100007F:");
  CHECK_HAS(out, "Address already in use");
  CHECK_HAS(out, "status 125");
  CHECK_LACKS(out, " ran ");
  check_refusal("allocswap --listen :9100 true", {"add --stats"});
  check_refusal("allocswap --stats --listen localhost true", {"[HOST]:PORT"});
  check_refusal("allocswap --stats --listen :70000 true", {"65535"});
}

TEST_CASE("listen: an attached process is served too, and the port closes when allocswap is killed") {
  run("port=", free_port(),
      "; start_patient patient leak; allocswap profile -o p --pid $patient --listen :$port 2>err &\n"
      "get() { (exec 3<>/dev/tcp/127.0.0.1/$port && printf 'GET /metrics HTTP/1.0\\r\\n\\r\\n' >&3 && cat "
      "<&3); }\n"
      "await 'get | grep -q \"live_bytes.* [1-9]\"' && kill -9 $! && await '! get' && stop_patient");
}

}  // namespace allocswap::testing
