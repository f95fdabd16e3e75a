#include "launcher/backend/library.h"
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

constexpr const char* kServer = " -- sh -c 'echo serving; exec sleep 100.5'";

std::string free_port() {
  return run(R"sh(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1], end="")')sh")
      .out;
}

}  // namespace

TEST_CASE("servers: the load's numbers and the server's own use are compared") {
  require_programs({"python3"});
  const std::string port = free_port();
  const std::string server = cat(" -- python3 -m http.server --bind 127.0.0.1 ", port);
  const std::string load = cat(R"sh('test -z "$LD_PRELOAD" && bash -c "</dev/tcp/127.0.0.1/)sh", port,
                               R"sh(" && echo rate 5 rate 1,200.5 p99 3ms')sh");
  const Outcome outcome =
      run("allocswap compare -r 2 -b jemalloc --ready tcp:", port, " --load ", load, " --idle 100ms ",
          "--metric 'rate:higher:rate ([0-9,.]+)' --metric 'p99:lower:p99 (\\d+)' --export-json r.json "
          "--export-html r.html",
          server);
  for (const char* part : {"server CPU", "held mem", "memory over time"}) CHECK_HAS(outcome.out, part);
  CHECK_HAS(run("cat r.html").out, "Memory over time");
  const Json result = json_file("r.json")["results"][1];
  CHECK(result["metrics"]["rate"]["values"][0] == 1200.5);
  CHECK(result["metrics"]["p99"]["values"][0] == 3);
  CHECK(result["verdict"] == "same");
  CHECK(result["memory"]["held_bytes"] > 5 << 20);
  CHECK(result["user"] > 0);
  check_refusal(cat(server.substr(3), " & trap 'kill $!' EXIT; await '(</dev/tcp/127.0.0.1/", port,
                    ") 2>/dev/null'; ", "allocswap compare --ready tcp:", port, " --load true", kServer),
                {"already in use"});
}

TEST_CASE("servers: each way to fail is told, with the log, and leaves no process") {
  const std::string compare = "allocswap compare -b jemalloc --ready log:serving ";
  check_refusal(compare + "--load true -- sh -c 'echo bad config; exit 2'",
                {"exit status 2", "before it was ready", "bad config"});
  check_refusal(cat("allocswap compare --ready cmd:false --ready-timeout 200ms --load true", kServer),
                {"not ready", "--ready-timeout"});
  check_refusal(cat(compare, "--load 'echo refused; exit 7'", kServer), {"exit status 7", "refused"});
  check_refusal(cat(compare, "--load 'echo words' --metric 'tps:higher:tps (.*)'", kServer),
                {"--metric tps", "words"});
  check_refusal(cat(compare, "--load 'echo delta=-5' --metric 'delta:lower:delta=(.*)'", kServer),
                {"--metric delta"});
  check_refusal(compare +
                    "--load 'touch loaded; sleep 100.5' -- sh -c 'echo serving; until test -e loaded; do "
                    "sleep 0.01; done'",
                {"under the load"});
  check_refusal(
      compare + "--load true --stop-timeout 200ms -- sh -c 'trap \"\" TERM; echo serving; sleep 100.5'",
      {"was killed", "--stop-signal"});
  check_refusal(cat("allocswap compare --load true", kServer), {"--ready"});
  CHECK(shell("pgrep -f '^sleep 100.5'").code == 1);
}

TEST_CASE("memory: +keep holds large blocks, and +lean and +trim give memory back") {
  for (const std::string& backend : kBackends) {
    CAPTURE(backend);
    // mimalloc 3.0 and 3.1 map each block of over 32 MiB by itself, whatever they are told.
    const Version version = open_library(backend).version();
    const bool can_keep = backend != "mimalloc" || version < Version{3} || version >= Version{3, 2};
    CHECK((run("allocswap -b ", backend, "+keep+nothp probe reuse").number() < 5000) == can_keep);
    CHECK(run("allocswap -b ", backend, "+lean+nothp probe reuse").number() * getpagesize() > 200e6);
    CHECK(run("allocswap -b ", backend, "+keep probe idle").number() > 150);
    for (const char* scenario : {"idle", "idle-child"}) {
      CHECK((run("allocswap -b ", backend, "+trim=0.1 probe ", scenario).number() < 50) == can_trim(backend));
    }
    CHECK(run("allocswap -b ", backend, "+trim probe main-exits").out == "worker done\n");
  }
  for (const std::string backend : {"glibc", "tcmalloc", "jemalloc"}) {
    if (can_trim(backend)) CHECK(run("allocswap -b ", backend, "+keep probe malloc-trim").number() < 50);
  }
  // The timer thread blocks every signal that it can. Until it first runs, that includes glibc's own two.
  CHECK(run("allocswap -b glibc+trim sh -c 'grep -h SigBlk /proc/$$/task/*/status' | "
            "grep -cE 'fffffff(e7|ff)ffbfeff'")
            .number() >= 1);
}

TEST_CASE("env: its lines behave as the launcher does") {
  for (const std::string& backend : kBackends) {
    CHECK(
        run("eval \"$(allocswap env --backend ", backend, "+nothp)\"; probe owner; probe thp-disabled").out ==
        backend + "\n1\n");
  }
  const std::string spec = R"sh( -b 'jemalloc+prof_prefix=a"b$c%d\e')sh";
  CHECK(run("eval \"$(allocswap env", spec, ")\"; printenv MALLOC_CONF").out == "prof_prefix:a\"b$c%d\\e\n");
  CHECK_HAS(run("allocswap env --format docker", spec).out, R"(ENV MALLOC_CONF="prof_prefix:a\"b\$c%d\\e")");
  CHECK_HAS(run("allocswap env --format kubernetes", spec).out,
            R"(- name: MALLOC_CONF value: "prof_prefix:a\"b$$c%d\\e")");
  CHECK_HAS(run("allocswap env --format systemd", spec).out,
            R"([Service] Environment="MALLOC_CONF=prof_prefix:a\"b$c%%d\\e")");
  CHECK_HAS(run("allocswap env", spec).out, "/libjemalloc.so.2");
  check_refusal("allocswap env -b mimalloc+direct", {"needs the launcher"});
}

TEST_CASE("env: systemd reads its lines as they are meant") {
  require_programs({"systemd-analyze"});
  const std::string spec = R"sh( -b 'jemalloc+prof_prefix=a"b$c%d\e')sh";
  const Outcome verified =
      run("{ allocswap env --format systemd", spec, "; echo ExecStart=/bin/true; } >a.service; ",
          "SYSTEMD_LOG_LEVEL=debug systemd-analyze verify --man=no ./a.service 2>&1");
  CHECK_HAS(verified.out, "Environment: MALLOC_CONF=prof_prefix:a\"b$c%d\\e");
}

}  // namespace allocswap::testing
