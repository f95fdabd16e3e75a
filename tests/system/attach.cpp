// profile --pid and top, on programs that check themselves. bench/ does it a thousand times.
#include <unistd.h>

#include "support/escape.h"
#include "support/quantity.h"
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

constexpr const char* kAttach = "allocswap profile -o p --pid $patient --duration ";
constexpr const char* kHasHooks = "grep -q allocswap-recording /proc/$patient/maps";

// It stays attached until what it has counted meets `is_enough`, which is for jq.
Json report_on_patient(const std::string& command, const std::string& is_enough) {
  require_programs({"jq"});
  run("start_patient ", command, "; rm -f err; ", kAttach, "1h 2>err & await 'grep -qs attached err' &&\n",
      "await ",
      shell_quote(
          cat("allocswap top $! --snapshot now 2>/dev/null && allocswap report now --format json | jq -e ",
              shell_quote(is_enough), " >/dev/null")),
      " && kill -INT $! && wait $! && stop_patient");
  return run("allocswap report p --format json").json();
}

std::string has_site(const char* function) { return cat("any(.sites[]; .function == \"", function, "\")"); }

// It must come to no harm either.
void check_attach_refused(const std::string& start, const std::string& words, const std::string& after = "") {
  check_refusal(
      cat("start_patient ", start, "; ", kAttach, "0.1; status=$?; ", after, " stop_patient && exit $status"),
      {"cannot attach", words});
}

}  // namespace

TEST_CASE("attach: it records every allocator, and says what it cannot see") {
  for (const std::string& backend : kBackends) {
    const Json report =
        report_on_patient(cat("allocswap -b ", backend, " patient leak"), has_site("keep_session"));
    CHECK(site_of(report, "keep_session")["leaked"]["estimate"] > 0);
    CHECK(report["attached"] == true);
    CHECK(report["memory"]["live_bytes"].is_null());
    CHECK_HAS(report["served_by"].begin()->get<std::string>(), backend);
  }
  CHECK_HAS(run("allocswap report p").out, "Only blocks that were allocated after attaching are seen");
}

TEST_CASE("attach: a linked allocator, and one under --stats, are recorded too") {
  for (const char* command : {"patient_on_jemalloc churn", "env LD_PRELOAD=libjemalloc.so.2 patient churn"})
    site_of(report_on_patient(command, has_site("churn")), "churn");
  run("rm p; start_patient allocswap --stats -b mimalloc patient churn; launcher=$patient\n"
      "patient=$(pgrep -P $launcher -x patient); ",
      kAttach,
      "1h 2>err & await 'test -s p && allocswap report p | grep -q churn' && kill -INT $! && wait $! &&\n"
      "patient=$launcher && stop_patient");
}

TEST_CASE("attach: registers, errno, signals and waits are as they were, and nothing is left open") {
  for (const char* scenario : {"compute", "sleep", "poll", "epoll", "condition", "sigwait", "signals",
                               "after-pause", "churn", "nested-fork", "loader-error"}) {
    CAPTURE(scenario);
    if (scenario == std::string_view("after-pause") && run("uname -m").out != "x86_64\n") {
      check_attach_refused("patient after-pause", "safe");
      continue;
    }
    run("start_patient patient ", scenario,
        "; before=$(ls /proc/$patient/fd; grep SigCgt /proc/$patient/status)\n"
        "for _ in 1 2 3; do ",
        kAttach, "0.02 || exit; done\n",
        "[[ $before == $(ls /proc/$patient/fd; grep SigCgt /proc/$patient/status) ]] && ! ", kHasHooks,
        " && stop_patient");
  }
}

TEST_CASE("attach: a wait that the kernel cannot take up again is made anew, for the time that it had left") {
  // Each prints its limit as the kernel now has it, once we have been and gone.
  for (const char* scenario : {"epoll-once", "sigwait-once"}) {
    const double left = run("start_patient patient ", scenario, "; await_asleep $patient; sleep 0.05; ",
                            kAttach, "0.1 && await_asleep $patient && stop_patient && tail -1 said")
                            .number();
    CHECK_MESSAGE(left < 3600, scenario);
    CHECK_MESSAGE(left > 3000, scenario);
  }
  check_attach_refused("patient no-restart; await_asleep $patient", "seccomp");
}

TEST_CASE("attach: no transfer is cut short") {
  run("start_patient patient transfers; for _ in $(seq 15); do ", kAttach,
      "0.01 || exit; done; stop_patient");
}

TEST_CASE("attach: a thread with little stack left is not borrowed") {
  run("start_patient patient full-stack; for thread in /proc/$patient/task/*; do await_asleep ${thread##*/}; "
      "done; ",
      kAttach, "0.1 && stop_patient");
}

TEST_CASE(
    "attach: it counts every operator, an allocator's own functions, and calls through a copied pointer") {
  for (const std::string& backend : kBackends) {
    const std::string bare =
        cat("env LD_PRELOAD=",
            run("allocswap -b ", backend, " printenv LD_PRELOAD | cut -d : -f 2 | tr -d '\\n'").out);
    for (const std::string& launcher : {bare, cat("allocswap -b ", backend)}) {
      CAPTURE(launcher);
      const Json report =
          report_on_patient(cat(launcher, " patient every-function"), ".totals.allocations > 100");
      std::vector<double> calls;
      for (const Json& size : report["sizes"]) {
        if (size["up_to"] > 4096) calls.push_back(size["calls"]);
      }
      REQUIRE(calls.size() == (backend == "glibc" ? 4 : 5));
      const auto [fewest, most] = std::minmax_element(calls.begin(), calls.end());
      CHECK(*most - *fewest <= 2);
      CHECK(report["totals"]["leaked_bytes"] < 200'000);
    }
  }
}

TEST_CASE("attach: sixteen threads that allocate, fork, load and wait are unharmed") {
  for (const std::string& backend : kBackends) {
    run("start_patient allocswap -b ", backend, " patient crowd; for _ in 1 2 3; do ", kAttach,
        "0.05 || exit; done; stop_patient");
  }
}

TEST_CASE("attach: when allocswap is killed the program runs on, and can be attached again") {
  const std::string attached =
      cat("start_patient patient churn; ", kAttach, "1h 2>err & await 'grep -qs attached err'\n");
  run(attached, "kill -9 $!; await '! ", kHasHooks, "' && stop_patient");
  run(attached, "helper=$(pgrep -P $!); kill -9 $helper $!; await '! grep -qs Vm /proc/$helper/status'\n",
      "rm -f p; ", kAttach,
      "1h & await 'test -s p && allocswap report p | grep -q churn' && kill -INT $! && wait $! && ! ",
      kHasHooks, " && stop_patient");
}

TEST_CASE("attach: it covers the descendants, old and new, and ends at a signal or with the program") {
  const Json report =
      report_on_patient("patient workers", cat(has_site("keep_session"), " and ", has_site("cache_entry")));
  CHECK(site_of(report, "keep_session")["leaked"]["estimate"] > 0);
  CHECK(site_of(report, "cache_entry")["allocations"]["estimate"] > 0);
  const std::string attached =
      "start_patient patient sleep; rm -f err; allocswap profile --pid $patient 2>err &\n"
      "await 'grep -qs attached err'; ";
  run(attached, "kill -INT $!; wait $! && ls allocswap.patient.$patient.profile && stop_patient");
  CHECK_HAS(run(attached, "stop_patient && wait $! && cat err").out, "ended or ran another program");
}

TEST_CASE("attach: it refuses what is not safe, and names the reason") {
  check_attach_refused("patient deadly-filter", "seccomp");
  check_attach_refused("patient sleep; kill -STOP $patient", "stopped", "kill -CONT $patient;");
  check_attach_refused("env LD_PRELOAD=$P/libbump.so patient sleep", "not one of the allocators");
  check_attach_refused(cat("patient sleep; ", kAttach, "1h 2>err & await 'grep -qs attached err'"),
                       "another allocswap");
  if (run("allocswap -b mimalloc+direct true").err.empty())
    check_attach_refused("allocswap -b mimalloc+direct patient sleep", "+direct");
  if (geteuid() != 0) check_attach_refused("patient undumpable", "PR_SET_DUMPABLE");
}

TEST_CASE("attach: under a filter that we may not read, nothing is stopped") {
  const char* unprivileged = geteuid() == 0 ? "setpriv --bounding-set -sys_admin " : "";
  check_refusal(cat("start_patient ", unprivileged, "patient no-restart; ", unprivileged, kAttach,
                    "0.1; status=$?; stop_patient && exit $status"),
                {"seccomp", "sudo"});
}

TEST_CASE("attach: a child that puts itself in a sandbox lives, as it does under a launched profile") {
  CHECK(report_on_patient("patient sandboxes",
                          ".lost.sandboxed_processes > 0")["lost"]["sandboxed_processes"] > 0);
  run("start_patient allocswap profile -o p patient sandboxes && stop_patient");
}

TEST_CASE("attach: a wait that could not be made good is left alone") {
  for (const char* scenario : {"two-parts", "timed-socket"})
    check_attach_refused(cat("patient ", scenario, "; await_asleep $patient"), "safe");
}

TEST_CASE("attach: the programs under a static init are recorded") {
  const Json report = report_on_patient("static_init patient churn", has_site("churn"));
  CHECK(site_of(report, "churn")["allocations"]["estimate"] > 0);
  CHECK_HAS(report["notes"].dump(), "Left out process");
}

TEST_CASE("attach: a thread inside the loader or a signal handler is never called") {
  for (const char* scenario : {"in-loader", "in-handler"})
    check_attach_refused(cat("patient ", scenario), "safe");
}

TEST_CASE("attach: options that make no sense with it are refused") {
  check_refusal("allocswap profile --pid 2147483647", {"no process"});
  check_refusal("allocswap profile --pid '1 2'", {"one pid"});
  check_refusal("allocswap profile --pid $$ true", {"leave out"});
  check_refusal("allocswap profile --pid $$ -b mimalloc", {"keeps its allocator"});
  check_refusal("allocswap profile --duration 1 true", {"--duration is for --pid"});
  check_refusal("allocswap profile", {"no command"});
}

TEST_CASE("attach: top attaches on a terminal, and finds a profile that is attached already") {
  require_programs({"tmux"});
  run("start_patient patient leak; trap 'tmux -S s kill-server' EXIT\n"
      "tmux -S s new -d -x 120 -y 30 \"allocswap top $patient; sleep 60\"\n"
      "await 'tmux -S s capture-pane -p | grep -q keep_session' && tmux -S s send-keys q && await '! ",
      kHasHooks, "' || exit\n", kAttach,
      "50 2>err & await 'grep -qs attached err' && await 'allocswap top $patient | grep -q keep_session' && "
      "stop_patient && wait");
}

}  // namespace allocswap::testing
