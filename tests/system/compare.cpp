#include <sys/shm.h>
#include <sys/wait.h>

#include "launcher/memory/totals.h"
#include "launcher/memory/tree_sampler.h"
#include "launcher/run/timed_run.h"
#include "support/escape.h"
#include "support/quantity.h"
#include "tests/browser.h"

namespace allocswap::testing {
namespace {

Json compare(const std::string& arguments) {
  return run("allocswap compare -r 2 --export-json - ", arguments).json();
}
Json result_of(const Json& comparison, const std::string& name) {
  return item_with(comparison["results"], "name", name);
}

}  // namespace

TEST_CASE("compare: by default it tries every backend, and exports hyperfine's fields") {
  const Outcome outcome = run("allocswap compare -r 2 --profile profiles --export-json r.json probe spin");
  CHECK_HAS(split(outcome.out, "\n")[0], "many times");
  CHECK_HAS(outcome.out, "Recommended:");
  CHECK_LACKS(outcome.out, "\033");
  const Json comparison = json_file("r.json");
  CHECK(comparison["results"][0]["verdict"] == "baseline");
  CHECK(comparison["host"].contains("huge_page_mode"));
  for (const std::string backend : {"tcmalloc", "jemalloc", "mimalloc"}) {
    const Json result = result_of(comparison, backend);
    for (const char* field :
         {"command", "mean", "stddev", "median", "user", "system", "min", "max", "parameters"})
      CHECK(!result[field].is_null());
    for (const char* field : {"times", "memory_usage_byte", "exit_codes"}) CHECK(result[field].size() == 2);
    CHECK(result["speedup"]["low"] <= result["speedup"]["high"]);
    CHECK_HAS(result["served_by"].dump(), backend);
    CHECK_HAS(run("allocswap report profiles/", backend, ".profile").out, cat("served by ", backend));
  }
}

TEST_CASE("compare: every field of the released JSON is still there, with its type") {
  const Json now = compare("-b jemalloc true");
  const Json released = json_file(SOURCE_DIR "/tests/samples/version-1.json");
  const Json fields = released.flatten();
  for (const auto& field : fields.items()) {
    const std::string& path = field.key();
    // These are lists of sentences, or keyed by this machine's files.
    if (path.starts_with("/advice/") || contains(path, ".so.")) continue;
    const Json::json_pointer pointer(path);
    REQUIRE_MESSAGE(now.contains(pointer), path);
    const bool is_unknown = released.at(pointer).is_null();
    CHECK_MESSAGE(
        (is_unknown || std::string_view(now.at(pointer).type_name()) == released.at(pointer).type_name()),
        path);
  }
}

TEST_CASE("compare: lockstep is chosen for a command that only computes") {
  // It is stopped in its first round, before any time could change the schedule.
  shell(
      "env -u TEST_EMULATED allocswap compare -b jemalloc --timeout 1h --export-json r.json "
      "'case $LD_PRELOAD in *jemalloc*) exec sleep 100.125; esac; probe spin >/dev/null; probe spin' &\n"
      "await 'pgrep -f ^sleep.100.125'; kill -INT $!; wait");
  CHECK(json_file("r.json")["schedule"] == "lockstep");
}

TEST_CASE("compare: lockstep is chosen only where it is safe") {
  // Emulation shortens the spin, which leaves too few samples to tell a wait for a processor from sleep.
  const auto reason_for = [](const std::string& arguments) {
    const Json comparison =
        run("env -u TEST_EMULATED allocswap compare -r 1 --export-json - -b jemalloc ", arguments).json();
    return cat(comparison["schedule"].get<std::string>(), ": ",
               comparison["schedule_reason"].get<std::string>());
  };
  CHECK_HAS(reason_for("sh -c 'probe spin; probe spin >>out'"), "sequential: the command writes");
  CHECK_HAS(reason_for("sh -c 'probe spin; flock 3 3</etc/passwd; probe spin'"), "takes a lock");
  CHECK_HAS(reason_for("sleep 0.15"), "sleeps");
  CHECK_HAS(reason_for("--prepare true probe spin"), "--prepare");
  CHECK_HAS(reason_for("--vs 'sh -c \"probe spin; probe spin >>out\"' probe spin"), "writes");
  CHECK_HAS(reason_for("--schedule lockstep sh -c 'setsid -w probe spin; setsid -w probe spin'"),
            "keeps running");
  CHECK_HAS(
      reason_for(
          "--schedule lockstep sh -c 'mkdir lock && probe spin && rmdir lock || { rmdir lock; false; }'"),
      "sequential");
}

TEST_CASE("compare: the traced run tells which calls reach beyond the command") {
  using enum SideEffect::Kind;
  // The segment goes with the last process that has it attached.
  const int segment = shmget(IPC_PRIVATE, 1, 0600);
  shmat(segment, nullptr, 0);
  shmctl(segment, IPC_RMID, nullptr);
  run("touch file");
  for (const auto& [scenario, kind] :
       std::initializer_list<std::pair<const char*, std::optional<SideEffect::Kind>>>{
           {"null-device", {}},
           {"other-device", kWritesFile},
           {"truncating-read", kWritesFile},
           {"openat2-read", {}},
           {"openat2-write", kWritesFile},
           {"signal-self", {}},
           {"look-for-outsider", {}},
           {"signal-outsider", kSendsSignal},
           {"signal-by-descriptor", kSendsSignal},
           {"shared-memory", kSharesMemory},
           {"fchmodat2", kChangesFiles}}) {
    const std::string name = scenario;
    INFO(name);
    const RunResult result = run_to_end({.command = {BUILD_DIR "/tests/programs/side_effects",
                                                     {"side_effects", scenario},
                                                     {cat("OUTSIDER=", getpid()), cat("SEGMENT=", segment)}},
                                         .trace = true});
    if (exit_code_of(result.wait_status) == 77) skip(cat("this kernel is too old for ", scenario));
    CHECK(result.wait_status == 0);
    CHECK((result.side_effect ? std::optional(result.side_effect->kind) : std::nullopt) == kind);
  }
}

TEST_CASE("compare: a backend that fails, hangs or changes the output gets no ratio") {
  const Json comparison =
      compare(R"sh(--timeout 5 -b glibc+arena_max=1,jemalloc,mimalloc,tcmalloc sh -c 'case $LD_PRELOAD in
      *jemalloc*) echo last words >&2; kill -ABRT $$;; *mimalloc*) echo other;; *tcmalloc*) sleep 100;; esac')sh");
  CHECK(result_of(comparison, "jemalloc")["verdict"] == "failed");
  CHECK(result_of(comparison, "jemalloc")["stderr_tail"] == "last words");
  CHECK(result_of(comparison, "mimalloc")["verdict"] == "output-differs");
  CHECK_HAS(result_of(comparison, "tcmalloc")["note"], "timed out");
  for (const char* name : {"jemalloc", "mimalloc", "tcmalloc"})
    CHECK(result_of(comparison, name)["speedup"].is_null());
  CHECK(result_of(comparison, "glibc+arena_max=1")["speedup"].is_object());

  CHECK_HAS(compare("-b jemalloc date +%N")["notes"].dump(), "stock's own varies: stdout");
  CHECK(
      compare("--no-check-output -b jemalloc sh -c 'echo $LD_PRELOAD'")["results"][1]["speedup"].is_object());
  const Json other = compare("--vs 'echo \"b c\"' echo a")["results"];
  CHECK(other.size() == 2);
  CHECK(other[1]["speedup"].is_object());
  CHECK_HAS(other[1]["note"], "output differs");
  check_refusal("allocswap compare sh -c 'echo why >&2; exit 3'", {"exit status 3", "why", "-i"});
  CHECK(compare("-i -b jemalloc sh -c 'exit 3'")["results"][1]["exit_codes"][0] == 3);
}

TEST_CASE("compare: a swap that did not happen gets no ratio") {
  for (const char* command :
       {"static", "own_malloc", "own_api", "sh -c 'static; true'", "env -i $P/probe spin"}) {
    const Json comparison = compare(cat("-b mimalloc ", command));
    CHECK_MESSAGE(comparison["results"][1]["verdict"] == "not-swapped", std::string(command));
    CHECK(comparison["recommended"] == "stock");
  }
}

TEST_CASE("compare: a swap counts even where the recording is out of reach") {
  CHECK(compare("-b mimalloc env -u ALLOCSWAP_RECORDING probe spin")["results"][1]["speedup"].is_object());
}

TEST_CASE("compare: every run gets the input and its hooks") {
  const std::string wants_input = " -b jemalloc grep -q needle";
  run("echo needle >in; allocswap compare -r 2", wants_input, " <in && allocswap compare -r 2 --input in",
      wants_input);
  run("echo needle | allocswap compare -r 2 --input -", wants_input);
  CHECK_HAS(run("echo needle | allocswap compare -r 2 -b jemalloc true").out, "left unread");
  compare(
      "-b jemalloc --setup 'printf s >>log' --prepare 'printf p >>log' --cleanup 'printf c >>log' sh -c "
      "'printf r >>log'");
  run("grep -qxE 's(pr)+c' log");
  compare("-b jemalloc --pin $(taskset -cp $$ | grep -oP '\\d+$') sh -c 'test $(nproc) = 1'");
  check_refusal("allocswap compare --export-csv no/x touch ran", {"folder"});
  check_refusal("allocswap compare --vs 'a | b' true", {"sh -c"});
  check_refusal("allocswap compare --budget soon true", {"not a duration"});
  CHECK(shell("test -e ran").code == 1);
}

TEST_CASE("compare: what a hook makes is there for the runs") {
  compare(
      "-b jemalloc --setup 'echo hay >in' --prepare 'echo needle >new; mv new in' --input in grep -q needle");
  compare(
      "-b jemalloc --setup 'sleep 100 & echo $! >pid' --cleanup 'kill -0 $(cat pid)' sh -c 'kill -0 $(cat "
      "pid)'");
  CHECK(shell("kill -0 $(cat pid)").code != 0);
  check_refusal("allocswap compare --setup 'sleep 100 & exit 4' true", {"--setup", "exit status 4"});
  check_refusal("allocswap compare --setup true --input nowhere true", {"--input", "nowhere"});
}

TEST_CASE("compare: stock's settings are those of the allocator that the program links") {
  CHECK(compare("-b stock+narenas=1 own_api")["results"][1]["speedup"].is_object());
  run("cp $(allocswap env -b jemalloc | grep -om1 '/[^ ]*libjemalloc.so.2') . && allocswap --strict -b "
      "./libjemalloc.so.2 own_api");
  check_refusal("allocswap compare -b stock+narenas=1 true", {"glibc", "no setting"});
}

TEST_CASE("compare: an export to /dev/stdout has it to itself") {
  CHECK(run("allocswap compare -r 2 -b jemalloc --export-json /dev/stdout true").json()["rounds"] == 2);
}

TEST_CASE("compare: our own size is not taken for a small command's") {
  TreeSampler meter(false);
  meter.add_memory({.resident = 2.0 * kMiB});
  rusage usage{};
  usage.ru_maxrss = 25 * kKiB;
  meter.add_ended(usage);
  CHECK(meter.result(1, 25.0 * kMiB).peak_resident_bytes == 2.0 * kMiB);
  CHECK(meter.result(1, 3.0 * kMiB).peak_resident_bytes == 25.0 * kMiB);
}

TEST_CASE("compare: memory is the tree's, with shared pages counted once") {
  const Json results = compare("--vs true probe shared")["results"];
  CHECK(results[0]["memory"]["peak_bytes"].get<double>() / (1 << 20) == doctest::Approx(105).epsilon(0.15));
  CHECK(results[1]["memory"]["peak_bytes"] < 10 << 20);
  CHECK(compare("--vs true head -c 1G /dev/zero")["results"][0]["memory"]["peak_bytes"] < 10 << 20);
}

TEST_CASE("compare: pages from the reserved pool count, and shared ones once") {
  const std::string status = "\nVmRSS: 3 kB\nRssAnon: 1 kB\nRssFile: 2 kB\nHugetlbPages: 6144 kB\n";
  const MemoryFiles worker{
      status, "\nPss_Anon: 1 kB\nAnonymous: 1 kB\nShared_Hugetlb: 4096 kB\nPrivate_Hugetlb: 2048 kB\n"};
  CHECK(memory_in_status(status).resident == 6147 * kKiB);
  CHECK(add_up_memory({worker, worker}).resident == (2 + 2 + 4096 + 2 * 2048) * kKiB);
  CHECK(add_up_memory({worker, worker}).huge == 4096 * kKiB);
}

TEST_CASE("compare: a process that ends during a reading does not make its shared pages count twice") {
  const std::vector<char> shared(64 * kMiB, 1);
  const ProcessStatus self = read_process_status(getpid()).value();
  const double alone = measure_memory({self}).resident;
  double most = 0;
  for (int round = 0; round < 20; ++round) {
    const pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
      usleep(5000 + 100 * round);
      _exit(shared.back());
    }
    const std::vector both{read_process_status(child).value(), self};
    while (waitpid(child, nullptr, WNOHANG) == 0) most = std::max(most, measure_memory(both).resident);
  }
  CHECK(most > 0);
  CHECK(most < 1.1 * alone);
}

TEST_CASE("compare: a command's text stays text in every export") {
  require_programs({"python3"});
  run(R"sh(allocswap compare -r 3 --export-csv r.csv --export-markdown r.md --export-html r.html --vs "echo '<img src=x>|*,\"'" echo)sh");
  CHECK(run(R"sh(python3 -c 'import csv; print(list(csv.DictReader(open("r.csv")))[1]["name"])')sh").out ==
        "echo '<img src=x>|*,\"'\n");
  CHECK_HAS(run("cat r.md").out, R"(\<img src=x\>\|\*)");
  const Json seen = Browser("r.html").evaluate(
      "return [document.images.length, document.querySelectorAll('svg').length, document.body.innerText];");
  CHECK(seen[0] == 0);
  CHECK(seen[1] == 3);
  CHECK_HAS(seen[2], "<img src=x>|*");
}

TEST_CASE("compare: Ctrl-C keeps the results, and no ending leaves a process behind") {
  const std::string start =
      "cp $P/probe worker; rm -f runs; allocswap compare --schedule lockstep -r 1000 --prepare 'echo >>runs' "
      "--export-json r.json "
      "-b jemalloc sh -c \"$PWD/worker spin; true\" & await 'test $(cat runs | wc -l) -gt 10'; ";
  const std::string all_gone = "await '! pgrep -f \"$PWD/[w]orker spin\"'";
  CHECK(shell(cat(start, "kill -INT $!; wait $!")).code == 130);
  CHECK(json_file("r.json")["interrupted"] == true);
  CHECK(json_file("r.json")["results"][1]["times"].size() >= 2);
  run(start, "kill -KILL $!; ", all_gone);
  run("set -m; ", start,
      "kill -TSTP $!; wait $!; grep -q stopped /proc/$!/status && test $(pgrep -cf \"^$PWD/worker\") = 0 && "
      "paused=$(wc -l <runs); kill -CONT $!; await '(($(wc -l <runs) > paused + 2))'; kill -INT $!; wait -f; "
      "test $paused");
}

TEST_CASE("compare: a run that is interrupted, or times out, can clean up") {
  run("echo 'for name in INT TERM; do trap \"sleep 0.1; echo $name >cleaned; exit 1\" $name; done; sleep 100 "
      "& touch up; wait' >job");
  CHECK(run("env --default-signal=INT allocswap compare -b glibc sh job >log & await 'test -e up'; kill -INT "
            "$!; wait; cat cleaned")
            .out == "INT\n");
  CHECK(run("allocswap compare --timeout 3 -b glibc sh job >log; cat cleaned").out == "TERM\n");
}

TEST_CASE("compare: an argument stays text in every shell") {
  run(R"(printf '#!/bin/sh\nprintf %%s "$1" >received' >keep; chmod +x keep)");
  const std::string text = "=a\tit's; touch ran # \\' \\\\ !! $HOME `touch ran` \xff\\";
  for (const char* name : {"sh", "dash", "bash", "zsh", "fish", "tcsh"}) {
    if (shell(cat("command -v ", name)).code != 0) continue;
    run("rm -f received; allocswap compare --shell ", name, " -r 1 -b glibc ./keep ", shell_quote(text));
    CHECK_MESSAGE(run("test ! -e ran && cat received").out == text, name);
  }
  run("echo ", shell_quote(cat("./keep ", shell_quote(text))), " | sh; test ! -e ran");
  check_refusal("allocswap compare --shell python3 ./keep 'a b'", {"cannot quote", "one argument"});
}

TEST_CASE("compare: it keeps to a budget that one run nearly fills") {
  const std::string text = run("allocswap compare --budget 1s -- sh -c 'echo x >>runs; sleep 0.5'").out;
  CHECK(run("wc -l <runs").number() == 1);
  for (const char* part : {"Nothing was compared", "Next: give it --budget"}) CHECK_HAS(text, part);
}

TEST_CASE("compare: it stops when a later run fails") {
  check_refusal("touch in; allocswap compare -b jemalloc rm in", {"worked the first time", "--prepare"});
}

TEST_CASE("compare: it says when the runs time something other than the work") {
  const auto advice_on = [](const char* arguments) {
    return compare(cat("-b jemalloc ", arguments))["advice"].dump();
  };
  CHECK_HAS(advice_on("'sleep 50 & probe spin'"), "leaves processes running");
  CHECK_HAS(advice_on("-i 'echo no such input >&2; exit 3'"),
            "ended with status 3, so this may time the way to an error, and not the work. It printed: no "
            "such input");
  for (const char* part : {"leaves processes", "ended with status"}) CHECK_LACKS(advice_on("true"), part);
}

TEST_CASE("compare: a quoted line runs through a shell, and the line to paste keeps it") {
  CHECK(compare("-b jemalloc 'echo a | cat >>out'")["results"][1]["command"] ==
        "allocswap --backend jemalloc -- sh -c 'echo a | cat >>out'");
  CHECK(compare("--shell 'bash -o pipefail' --vs '[[ a ]]' 'echo {a,b}'")["results"][1]["command"] ==
        "bash -o pipefail -c '[[ a ]]'");
  CHECK(compare("--shell none -b jemalloc 'echo \"a b\"'")["results"][0]["command"] == "echo 'a b'");
  run("cp $P/probe 'a program'");
  CHECK(compare("-b jemalloc './a program'")["results"][0]["command"] == "'./a program'");
  check_refusal("allocswap compare 'echo a' 'echo b'", {"--vs"});
  check_refusal("allocswap compare --export-json out 'cat <out | wc'", {"both an input and an output"});
}

TEST_CASE("compare: a number that the command prints can decide") {
  const std::string scored =
      R"sh( -b jemalloc,mimalloc 'case $LD_PRELOAD in *jemalloc*) echo score 300;; *) echo score 100 >&2;; esac')sh";
  const Json result = compare("--metric 'score:higher:score (\\d+)'" + scored);
  CHECK(result["recommended"] == "jemalloc");
  CHECK(result_of(result, "jemalloc")["speedup"]["estimate"] == doctest::Approx(3));
  CHECK(result_of(result, "jemalloc")["stage"] == "confirmed");
  check_refusal("allocswap compare --metric 'score:higher:points (\\d+)'" + scored,
                {"--metric score", "check its pattern"});
}

TEST_CASE("compare: the goal of memory tries what gives memory back") {
  const Json rows = run("allocswap compare --goal memory -r 1 --export-json - true").json()["results"];
  for (const char* name : {"glibc+lean", "glibc+trim=1", "jemalloc+lean", "mimalloc"})
    CHECK(item_with(rows, "name", name)["metrics"]["mean memory"]["values"][0] > 0);
}

TEST_CASE("compare: the page leads with the answer, and stays readable with many rows") {
  Strings specs{"mimalloc", "tcmalloc"};
  for (int count = 1; count <= 13; ++count) specs.push_back(cat("jemalloc+narenas=", count));
  run("allocswap compare -r 3 --export-html r.html --metric 'score:higher:(\\d+)' -b ", join(specs, ","),
      R"sh( 'case $LD_PRELOAD in *mimalloc*) echo 200;; *tcmalloc*) exit 1;; *) echo 100;; esac')sh");
  const Json seen = Browser("r.html").evaluate(R"js(
    const boxes = (selector, root = document) => [...root.querySelectorAll(selector)].map((item) => item.getBoundingClientRect());
    const touch = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
    const lines = (cell) => { const range = new Range(); range.selectNodeContents(cell); return range.getClientRects().length; };
    return {
      first: document.querySelector('h1').nextElementSibling.textContent,
      command: document.querySelector('.command pre').textContent,
      marked: [...document.querySelectorAll('tr.marked td:first-child, svg .marked')].map((item) => item.textContent),
      overlaps: [...document.querySelectorAll('svg')].filter((svg) => boxes('text', svg).some((a, _, all) => all.some((b) => touch(a, b)))).length,
      brokenCells: [...document.querySelectorAll('td')].filter((cell) => lines(cell) > 1).length,
      overflows: document.documentElement.scrollWidth > innerWidth,
      text: document.body.innerText};)js");
  CHECK(seen["first"].get<std::string>().starts_with("Recommended: mimalloc."));
  CHECK_HAS(seen["command"], "allocswap --backend mimalloc -- sh -c");
  CHECK(seen["marked"].size() == 5);
  for (const Json& label : seen["marked"]) CHECK_HAS(label, "mimalloc");
  CHECK(seen["overlaps"] == 0);
  CHECK(seen["brokenCells"] == 0);
  CHECK(seen["overflows"] == false);
  CHECK_HAS(seen["text"], "tcmalloc: failed with exit status 1");
}

TEST_CASE("compare: the line to paste keeps a tab") {
  const std::string report =
      run(R"sh(allocswap compare -r 2 -b jemalloc --metric 'score:higher:(\d+)' sh -c 'case $LD_PRELOAD in *jemalloc*) echo 2;; *) echo 1; esac >&2; echo "$0"' $'a\tb')sh")
          .out;
  const size_t start = report.find("allocswap --backend");
  REQUIRE_MESSAGE(start != std::string::npos, report);
  CHECK(run(report.substr(start, report.find('\n', start) - start)).out == "a\tb\n");
}

TEST_CASE("compare: long commands that start alike get labels that differ") {
  const std::string start = cat("--vs 'true ", std::string(80, 'x'));
  const std::string report = run("allocswap compare -r 2 ", start, "/first' ", start, "/second' true").out;
  CHECK_HAS(report, "\n.../first ");
  CHECK_HAS(report, "\n.../second ");
}

}  // namespace allocswap::testing
