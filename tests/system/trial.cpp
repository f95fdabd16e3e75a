// compare --prometheus, against a real Prometheus and an odd one.
#include <csignal>

#include "launcher/system/port.h"
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

// It runs until the test ends, on the port that its line has as $port.
class Background {
 public:
  Background(const std::string& line, const std::string& word_when_ready)
      : pid_(
            static_cast<pid_t>(run("port=", port, "; timeout 600 ", line, " >log 2>&1 & echo $!").number())) {
    CHECK_MESSAGE(shell(cat("await 'grep -q \"", word_when_ready, "\" log'")).code == 0, run("cat log").out);
  }
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background() { kill(pid_, SIGTERM); }

  const int port = allocswap::free_port();

 private:
  pid_t pid_;
};

}  // namespace

TEST_CASE("trial: a history with resets, gaps, a deployment and faulty instances is judged rightly") {
  require_programs({"python3", "prometheus", "promtool"});
  const auto began = static_cast<int64_t>(
      run("touch empty.yml; python3 $SOURCE/tests/programs/backfill.py data 24 42 300 messy").number());
  const Background server(
      "prometheus --config.file=empty.yml --storage.tsdb.path=data --web.listen-address=127.0.0.1:$port",
      "ready to receive");
  const std::string compare = cat("allocswap compare --prometheus 127.0.0.1:", server.port, "/ ");
  const std::string with_work = compare + R"(--work 'requests_total{job="app",code=~"2.."}' )";
  const std::string text =
      run(with_work, "--export-json t.json --export-html t.html --export-csv t.csv --export-markdown t.md")
          .out;
  const Json found = json_file("t.json");
  CHECK_HAS(text, "Recommended: mimalloc.");
  CHECK_HAS(text, "allocswap --backend mimalloc -- COMMAND");
  CHECK_HAS(text, "Latency has not been checked");
  const Json mimalloc = item_with(found["results"], "name", "mimalloc"),
             jemalloc = item_with(found["results"], "name", "jemalloc");
  CHECK(mimalloc["speedup"]["low"] < 1.06);
  CHECK(mimalloc["speedup"]["high"] > 1.06);
  CHECK(jemalloc["metrics"]["memory level"]["gain"]["estimate"].get<double>() ==
        doctest::Approx(1 / 0.75).epsilon(0.02));
  CHECK(found["results"][0]["metrics"]["CPU per unit of work"]["level"].get<double>() ==
        doctest::Approx(0.012).epsilon(0.2).scale(0));
  const auto reason_for = [&](const char* name) -> std::string {
    return item_with(found["trial"]["left_out"], "instance", name)["reason"];
  };
  CHECK_HAS(reason_for("foreign:9464"), "but ran on glibc");
  CHECK_HAS(reason_for("workless:9464"), "no series of --work");
  CHECK_HAS(reason_for("crashing:9464"), "counts only in the restarts");
  CHECK(run("jq '[.trial.left_out[].instance] | unique | length' t.json").number() == 4);
  CHECK_HAS(reason_for("hanging:9464"), "stopped working");
  CHECK_HAS(run("cat t.html").out, "Memory by age");
  CHECK(run("grep -c '^mimalloc,1.0' t.csv").number() == 1);

  CHECK_HAS(run(with_work, "--goal memory").out, "Recommended: jemalloc.");
  CHECK(shell(with_work + "--fail-on faster").code == 1);
  const std::string early =
      run(compare, "--select 'instance=~\"host1.*\"' --until ", began + 2 * int64_t{3600}).out;
  for (const char* part : {"Cannot tell yet", "Without --work", "Each restart helps"}) CHECK_HAS(early, part);
  CHECK_HAS(run(last_lines(early, 1)).out, " on 11 hosts, from ");

  const std::string only_foreign = with_work + R"(--select 'instance="foreign:9464",backend!="stock")";
  CHECK_HAS(run(only_foreign, "'").out, "is not recommended, since another allocator served");
  check_refusal(only_foreign + R"(,arm!="stock"')", {"the baseline is", "such as glibc"});
  check_refusal(compare + "--work absent_total", {"selects no series"});
  check_refusal(with_work + "--select 'instance=\"host1:9464\"' --match job",
                {"'app'", "'trial'", "--match"});
  check_refusal(with_work + "--host-label node", {"no label 'node'"});
  check_refusal(compare + "--work allocswap_cpu_seconds_total --match job", {"not one to one"});
  check_refusal(compare + "--work 'requests_total{code=~\"(\"}'", {"could not run a query", "regexp"});
  check_refusal(compare + "--select 'job=\"other\"'", {"has no allocswap_start_time_seconds"});
}

TEST_CASE("trial: an answer that is not whole is refused, and no secret is shown or sent on") {
  require_programs({"python3"});
  const Background server("python3 $SOURCE/tests/programs/odd_prometheus.py $port", "listening");
  run("printf 'hunter2\\r\\n' >token");
  const std::string compare = cat("allocswap compare --prometheus http://127.0.0.1:", server.port, "/");
  for (const auto& [kind, words] : {std::pair{"echo", "bad Bearer [hidden]"},
                                    {"locked", "status 401"},
                                    {"moved", "follows no redirect"},
                                    {"thanos", "store is down"},
                                    {"victoria", "only part of an answer"},
                                    {"page", "not as Prometheus does"},
                                    {"deep", "not as Prometheus does"},
                                    {"vast", "sent over 32"}}) {
    const Outcome outcome = shell(cat("ALLOCSWAP_PROMETHEUS_TOKEN_FILE=token ", compare, kind));
    CHECK(outcome.code == kExitOwnFailure);
    CHECK_HAS(outcome.err, words);
    CHECK_LACKS(outcome.out + outcome.err, "hunter2");
  }
  check_refusal(cat("ALLOCSWAP_PROMETHEUS_USER=me ALLOCSWAP_PROMETHEUS_PASSWORD=hunter2 ", compare, "echo"),
                {"bad Basic [hidden]"});
  const std::string log = run("cat log").out;
  CHECK_HAS(log, "echo Bearer hunter2");
  CHECK_HAS(log, "echo Basic bWU6aHVudGVyMg==");
  CHECK_LACKS(log, "followed");
  CHECK_LACKS(shell(cat("allocswap compare --prometheus http://me:hunter2@127.0.0.1:", server.port)).err,
              "hunter2");
  check_refusal("ALLOCSWAP_PROMETHEUS_TOKEN=hunter2 " + replace_all(compare, "http://", ""),
                {"https:// or http://"});
  check_refusal(compare + " --runs 3", {"leave it out with --prometheus"});
  check_refusal("allocswap compare --work a true", {"add --prometheus"});
}

TEST_CASE("trial: HTTPS needs a certificate that is trusted") {
  require_programs({"python3", "openssl"});
  run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -addext "
      "subjectAltName=DNS:localhost -keyout key -out certificate 2>&1; cat key certificate >both");
  const Background server("python3 $SOURCE/tests/programs/odd_prometheus.py $port both", "listening");
  const std::string compare = cat("allocswap compare --prometheus https://localhost:", server.port);
  check_refusal(compare, {"not trusted"});
  check_refusal("SSL_CERT_FILE=certificate " + compare, {"has no allocswap_start_time_seconds"});
}

}  // namespace allocswap::testing
