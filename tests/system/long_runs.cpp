// A recording outlasts its workers, and its profile a kill or a rival.
#include "launcher/system/port.h"
#include "profiler/recording/archive.h"
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

Json report_on(const std::string& file) { return run("allocswap report ", file, " --format json").json(); }

// Kills allocswap and a leaking service at once, when "p" has become a checkpoint with names.
constexpr const char* kKilledRun =
    "start_patient allocswap profile -o p patient leak; pids=\"$patient $(pgrep -P $patient)\"\n"
    "await 'zcat p 2>/dev/null | grep -q \"partial.:true.*keep_session\"'; found=$?; kill -STOP $pids; kill "
    "-KILL $pids; exit $found";

}  // namespace

TEST_CASE("checkpoints: a run that is killed whole leaves one, and a restart keeps it") {
  run(kKilledRun);
  CHECK(report_on("p")["partial"] == true);
  CHECK(site_of(report_on("p"), "keep_session")["leaked"]["estimate"] > 0);
  CHECK_LACKS(run("zcat p").out, "patient.cpp");  // Lines take much memory to find.
  CHECK_HAS(run("allocswap report p").out, "patient.cpp:");
  CHECK_HAS(run("allocswap report p").out, "This profile is partial");
  CHECK_HAS(run("allocswap profile -o p true").err, "/p.killed-1'");
  CHECK(report_on("p")["partial"] == false);
  CHECK(report_on("p.killed-1")["partial"] == true);
  CHECK(run("allocswap profile -o p true; ls -A | grep -F p").out == "p\np.killed-1\n");
  CHECK(run("for _ in $(seq 8); do cp p.killed-1 p; allocswap profile -o p true; done; ls p.* | wc -l")
            .number() == 5);
}

TEST_CASE("checkpoints: a restart keeps the profile of a program that was killed alone") {
  CHECK(shell("allocswap profile -o p sh -c 'kill -KILL $$'").code == 137);
  run("allocswap profile -o p true");
  CHECK(report_on("p.killed-1")["exit_code"] == 137);
}

TEST_CASE("checkpoints: unless they are given a name, they stay out of the working folder") {
  run("mkdir work spare; export TMPDIR=$PWD/spare; cd work\n"
      "allocswap profile sh -c 'until test -s $TMPDIR/allocswap.sh.*.profile; do sleep 0.05; done; ls -A' "
      ">../seen");
  CHECK(run("cat seen; ls -A spare").out.empty());
  CHECK(report_on("work/allocswap.sh.*.profile")["partial"] == false);
}

TEST_CASE("checkpoints: an attached run saves them too") {
  run("start_patient patient leak; allocswap profile -o p --pid $patient &\n"
      "await 'allocswap report p 2>/dev/null | grep -q partial' && kill -INT $! && wait $! && stop_patient");
  CHECK(report_on("p")["partial"] == false);
}

TEST_CASE("saving: runs that are alive together never overwrite each other") {
  for (const char* options : {"profile -o out/a.file", "--export-json out/a.file"}) {
    CHECK(run("rm -rf out up; mkdir out up; for rank in 1 2 3; do allocswap ", options,
              " sh -c \"touch up/$rank; until test \\$(ls up | wc -l) = 3; do sleep 0.02; done\" & done; "
              "wait; ls -A out")
              .out == "a.concurrent-2.file\na.concurrent-3.file\na.file\n");
    CHECK(run("zcat -f out/* | grep -o 'touch up/.' | sort -u | wc -l").number() == 3);
  }
}

TEST_CASE(
    "saving: a living run keeps its checkpoint's name, and the program finds nothing new in its folder") {
  CHECK(run("mkdir out; cd out; allocswap profile ls -A").out.empty());
  run("start_patient allocswap profile -o p patient leak; await 'test -s p' && allocswap profile -o p true "
      "&& stop_patient");
  CHECK(report_on("p")["command"] == "patient leak");
  CHECK(report_on("p.concurrent-2")["command"] == "true");
}

TEST_CASE("saving: a file that holds the command line is private") {
  run("echo old >p.html; allocswap profile -o p true secret; for kind in html json txt; do allocswap report "
      "p -o p.$kind; done\n"
      "allocswap --export-json p.counts true secret; allocswap inspect $$ --export-json p.inspected\n"
      "allocswap compare -r 1 -b glibc --export-csv p.csv true secret");
  CHECK(run("stat -c %a p* | sort -u").out == "600\n");
}

TEST_CASE("archive: ended workers cost no memory, and none of their figures is lost") {
  require_real_speed();
  constexpr int kWorkers = 4000;
  for (const char* options : {"profile -o p --exact", "profile -o p", "--export-json p"}) {
    CAPTURE(options);
    // At its end, the server prints the bytes that the recording holds.
    const double held = run("allocswap ", options, " sh -c 'heaps workers ", kWorkers,
                            "; until stat -Lc %b $(echo $ALLOCSWAP_RECORDING | cut -d \" \" -f 1) >blocks; "
                            "test $(cat blocks) -lt 16000; do sleep 0.05; done; cat blocks'")
                            .number() *
                        512;
    CHECK(held < 2 * Archive::kBytesKeptApart);
    const Json report = contains(options, "profile") ? report_on("p") : json_file("p");
    CHECK(report["allocations_by_function"]["valloc"]["calls"] == kWorkers);
    CHECK(report["processes"].size() < kWorkers / 2);
    int workers = 0;
    for (const Json& process : report["processes"])
      workers += process["allocations_by_function"].contains("valloc") ? process["count"].get<int>() : 0;
    CHECK(workers == kWorkers);
    CHECK(report["lost"]["damaged_records"] == 0);
    if (!contains(options, "--exact")) continue;
    const Json site = site_of(report, "serve_request");
    CHECK(site["allocations"]["estimate"] == kWorkers);
    CHECK(site["leaked"]["estimate"] == kWorkers * 5000);
    CHECK(site["peak"]["estimate"] == kWorkers * 5000);
    CHECK(report["totals"]["peak_bytes"] < 1'000'000);
  }
}

TEST_CASE("archive: programs that are started share their names, and one that still runs is left alone") {
  require_real_speed();
  // In a pid namespace, its own number may be one that is free outside.
  const std::string apart = shell("unshare -pf true").code == 0 ? "unshare -pf " : "";
  run("mkfifo requests; allocswap profile --exact -o p sh -c '", apart,
      "sh -c \"for _ in \\$(seq 40); do /bin/true; done; patient on-request\" <requests & exec 3>requests; "
      "echo 1 >&3\n"
      "for _ in $(seq 800); do heaps workers 1; done; echo 10 >&3; exec 3>&-; wait'");
  const Json report = report_on("p");
  CHECK(site_of(report, "serve_request")["allocations"]["estimate"] == 800);
  CHECK(report["allocations_by_function"]["new[]"]["calls"] == 11);
  CHECK(report["processes"].size() < 1500);
  CHECK(report["lost"]["damaged_records"] == 0);
}

TEST_CASE("archive: what a child inherits from a parent that has been summed is not called held") {
  require_real_speed();
  run("allocswap profile --wait -o p heaps late-heir 1200");
  CHECK_LACKS(run("allocswap report p").out, "Held memory");
}

TEST_CASE("archive: what --listen serves never falls, and keeps its addresses") {
  require_programs({"go"});
  require_real_speed();
  run("port=", free_port(), R"sh(; export HOME=$PWD
    start_patient allocswap profile --exact -o p --listen :$port sh -c \
      'heaps workers 1; echo ready; until test -e go; do sleep 0.02; done; sites known; heaps workers 3000; patient sleep'
    calls() { (exec 3<>/dev/tcp/127.0.0.1/$port; printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3; awk '/^allocswap_allocations_total/ {print $2}' <&3); }
    place() { go tool pprof -raw http://127.0.0.1:$port/debug/pprof/allocs | awk '/serve_request/ {print $2}' | sort -u; }
    place >before; touch go; while test $(grep -c ready said) = 1; do calls; done >counts; place >after; stop_patient)sh");
  run("test -s before && cmp before after && test -s counts && sort -nc counts");
}

}  // namespace allocswap::testing
