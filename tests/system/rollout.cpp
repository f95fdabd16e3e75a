// What someone who decides on a rollout needs of compare: true rows, several inputs, a gate, and going on.
#include "launcher/report/saved_rounds.h"
#include "launcher/system/huge_page_mode.h"
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

// mimalloc scores twice as much.
constexpr const char* kScored =
    R"sh( --metric 'score:higher:(\d+)' -b jemalloc,mimalloc 'case $LD_PRELOAD in *mimalloc*) echo 2;; *) echo 1;; esac; cat in')sh";

Json compare_once(const std::string& arguments, const std::string& before = "") {
  return run(before, " allocswap compare -r 1 --export-json - ", arguments).json();
}

}  // namespace

TEST_CASE("rollout: an allocator that the environment preloads is stock") {
  const std::string preload = "LD_PRELOAD=libjemalloc.so.2";
  const Json rows = compare_once("probe spin", preload)["results"];
  CHECK_HAS(rows[0]["served_by"].dump(), "jemalloc");
  CHECK_HAS(item_with(rows, "name", "glibc")["served_by"].dump(), "glibc");
  for (const Json& row : rows) CHECK(row["name"] != "jemalloc");
  CHECK_HAS(compare_once("-b glibc true", preload)["notes"].dump(), "Stock is jemalloc");
  CHECK_HAS(run(preload, " allocswap env -b glibc").out, "taken out");
  CHECK_HAS(run(preload, " allocswap -b stock+lean env").out, "dirty_decay_ms:0");
  CHECK_HAS(compare_once("-b stock+narenas=1 probe spin", preload)["results"][1]["served_by"].dump(),
            "jemalloc");

  // A build of its own is not the installed one, so both are tried.
  run("cp $(allocswap env -b jemalloc | grep -om1 '/[^ ]*libjemalloc.so.2') own.so");
  const Json own = compare_once("--goal memory true", "LD_PRELOAD=$PWD/own.so")["results"];
  CHECK(item_with(own, "name", "jemalloc")["rounds"] == 1);
  CHECK_HAS(own.dump(), "own.so+lean");

  // What is unfit to be swapped in still serves as stock.
  CHECK(compare_once("-b glibc true", "LD_PRELOAD=$P/liblibc_wrapper.so")["results"].size() == 2);
}

TEST_CASE("rollout: where the program turns huge pages off, their rows are not played") {
  if (!offers_huge_pages(kernel_huge_page_mode())) skip("the kernel offers no huge pages");
  require_real_speed();
  const Json comparison = compare_once("-b glibc+thp,jemalloc,jemalloc+thp heaps no-huge-pages");
  for (const char* name : {"glibc+thp", "jemalloc+thp"})
    CHECK(item_with(comparison["results"], "name", name)["times"].empty());
  CHECK(item_with(comparison["results"], "name", "jemalloc")["times"].size() == 1);
  CHECK_HAS(comparison["notes"].dump(), "turns huge pages off");
  CHECK_HAS(run("allocswap --stats -b jemalloc+thp heaps no-huge-pages").err, "turns huge pages off");
  CHECK_LACKS(run("allocswap --stats -b jemalloc+nothp heaps no-huge-pages").err, "turns huge pages off");
}

TEST_CASE("rollout: a tree's peak has the pages that its workers copy") {
  require_real_speed();
  run("allocswap --stats --export-json s.json heaps copied");
  CHECK(json_file("s.json")["resources"]["peak_rss_bytes"].get<double>() / (1 << 20) ==
        doctest::Approx(128).epsilon(0.1));
}

TEST_CASE("rollout: a load that our pauses break is not held against a backend") {
  // The load fails if it is ever continued, as one with a timeout would.
  const Json comparison = compare_once(
      "-b jemalloc --side-by-side --schedule lockstep --ready log:up --load 'trap \"exit 1\" CONT; kill -0 "
      "$$; sleep 0.05; sleep 0.05; true' "
      "-- sh -c 'echo up {port}; exec sleep 100.75'");
  CHECK(comparison["results"][1]["times"].size() == 1);
  CHECK_HAS(comparison["schedule_reason"], "our pauses");
  CHECK_LACKS(comparison["schedule_reason"], "jemalloc");
}

TEST_CASE("rollout: a given rest comes after --prepare, and has rounds of its own") {
  run("touch in; allocswap compare -r 2 --rest 10ms --export-json r.json --prepare 'echo >>runs'", kScored);
  const Json winner = json_file("r.json")["results"][2];
  CHECK(winner["rested_speedup"]["estimate"] == doctest::Approx(2));
  CHECK(winner["times"].size() == 2);
  check_refusal("allocswap compare --rest 1 --ready log:up --load true true", {"--idle"});
}

TEST_CASE("rollout: -L gives a result for each input, with its own files and hooks") {
  require_filters();
  run("echo 1 >a; echo 2 >'b,c'; allocswap compare -r 2 -b jemalloc,mimalloc -L file 'a,b\\,c' -L n 1,2 "
      "--export-json r.json "
      "--export-csv r.csv --setup 'echo {file} >>setups' --input {file} "
      "'cat >out; case $LD_PRELOAD:{file}{n} in *mimalloc*c2) echo >>out;; esac'");
  const Json comparison = json_file("r.json");
  REQUIRE(comparison["results"].size() == 12);
  CHECK(comparison["results"][10]["parameters"] ==
        Json{{"backend", "jemalloc"}, {"file", "b,c"}, {"n", "2"}});
  CHECK_HAS(comparison["results"][10]["command"], "$LD_PRELOAD:b,c2");
  CHECK(comparison["overall"][1]["speedup"].is_object());
  CHECK_HAS(comparison["overall"][2]["note"], "out with file=b,c, n=2");
  CHECK(run("cat setups").out == "a\nb,c\n");
  CHECK_HAS(run("head -1 r.csv").out, ",parameter_file,parameter_n");
  run("echo needle | allocswap compare -r 1 -b jemalloc -L word need,dle --input - grep -q {word}");
  check_refusal("allocswap compare -L file a,b cat", {"no {file}"});
  check_refusal("allocswap compare -L file -- cat {file}", {"two values"});
  check_refusal("allocswap compare -L a 1 -L a 2 echo {a}", {"twice"});
  check_refusal("allocswap compare -L a $(seq -s, 65) echo {a}", {"at most 64"});
}

TEST_CASE("rollout: --fail-on is a gate") {
  const std::string crashes =
      " -r 2 -b jemalloc,mimalloc --export-json r.json 'case $LD_PRELOAD in *mimalloc*) kill -ABRT $$;; "
      "esac'";
  run("allocswap compare --fail-on output-differs", crashes);
  check_refusal("rm r.json; allocswap compare --fail-on not-swapped,Failed" + crashes,
                {"mimalloc has the verdict 'failed'"}, 1);
  CHECK(json_file("r.json")["results"].size() == 3);
  check_refusal("allocswap compare --fail-on faild true", {"did you mean 'failed'"});
  check_refusal("allocswap compare --fail-on failed --budget 1ms sleep 0.01", {"left no verdict on stock"});
}

TEST_CASE("rollout: --resume keeps the rounds, and refuses what has changed") {
  require_filters();
  const std::string resume = "allocswap compare --resume r.json --export-json r.json -r 2";
  run("echo text >in; allocswap compare --export-json r.json -r 3", kScored);
  const Json first = json_file("r.json")["results"][2];
  CHECK_HAS(run("jq -c . r.json >again; mv again r.json; ", resume, kScored).out,
            "Resumed with 3 earlier rounds");
  const Json second = json_file("r.json")["results"][2];
  CHECK(second["times"].size() == 5);
  CHECK(second["times"][0] == first["times"][0]);
  CHECK(second["speedup"]["confidence"] > first["speedup"]["confidence"]);

  run("cp r.json kept.json");
  check_refusal(cat(resume, " -b tcmalloc", kScored), {"the list of variants"});
  check_refusal(cat(resume, " --prepare true", kScored), {"--prepare"});
  check_refusal(cat("MALLOC_ARENA_MAX=1 ", resume, kScored), {"the allocators' variables"});
  check_refusal(cat("echo other >linked; ln -sf linked in; ", resume, kScored), {"the file in"});
  check_refusal(cat(resume, " true"), {"the command"});
  run("cmp r.json kept.json");
  check_refusal(cat(R"(jq '.resume.identity."the kernel" = "1"' kept.json >r.json; )", resume, kScored),
                {"edited or damaged"});
  check_refusal(cat("head -c 999 kept.json >r.json; ", resume, kScored), {"not a whole export"});
  check_refusal(cat("cp $SOURCE/tests/samples/version-1.json r.json; ", resume, kScored),
                {"earlier release"});
}

TEST_CASE("rollout: --resume allows another rest, and a file with the date in it") {
  const std::string line = " -r 2 -b jemalloc --export-json r.json 'echo $TODAY >out'";
  run("TODAY=1 allocswap compare --rest 10ms", line);
  run("TODAY=2 allocswap compare --resume r.json --rest 0 --goal time", line);
  CHECK(json_file("r.json")["results"][1]["times"].size() == 4);
  CHECK(json_file("r.json")["results"][1]["rested_speedup"].is_null());
}

TEST_CASE("rollout: a server's rounds can be resumed, and its figures of memory agree") {
  require_programs({"ab"});
  const std::string line =
      " -r 2 -b jemalloc --side-by-side --goal memory --load 'ab -q -k -n 300 http://127.0.0.1:{port}/' -- "
      "server {port} leak=50000";
  run("allocswap compare --export-json r.json", line);
  run("allocswap compare --resume r.json --export-json r.json", line);
  for (const Json& row : Json(json_file("r.json")["results"])) {
    CHECK(row["times"].size() == 4);
    CHECK(row["memory"]["mean_bytes"] <= row["memory"]["held_bytes"]);
    CHECK(row["memory"]["held_bytes"] <= row["memory"]["peak_bytes"]);
    CHECK(row["memory"]["curve"].back()[1] == row["metrics"]["held memory"]["values"].back());
  }
}

TEST_CASE("rollout: the rounds that a release saved can still be read") {
  const SavedRounds saved = read_saved_rounds(SOURCE_DIR "/tests/samples/rounds-1.json");
  const auto is_round = [](const Event& event) { return std::holds_alternative<Round>(event); };
  const auto first = std::find_if(saved.events.begin(), saved.events.end(), is_round);
  REQUIRE(first != saved.events.end());
  CHECK(std::get<Round>(*first).purpose == Round::kFixed);
  CHECK(std::get<Round>(*first).samples.at(1).run.seconds > 0);
  CHECK(std::get<Round>(saved.events.back()).purpose == Round::kRested);
}

TEST_CASE("rollout: the line to paste keeps the input") {
  for (const char* input : {"--input 'an input'", "<'an input'"})
    CHECK_HAS(run("touch in 'an input'; allocswap compare -r 2 ", input, kScored).out, "an input'\n");
}

TEST_CASE("rollout: the busiest program is named first, and a list that is cut says so") {
  const std::string text = run("allocswap compare -r 1 -b jemalloc 'for p in cat head tail wc sort uniq nl "
                               "tac rev; do $p; done; probe spin'")
                               .out;
  for (const char* part : {"Covered: probe, ", " and 3 more"}) CHECK_HAS(text, part);
}

TEST_CASE("rollout: an option that is given twice is not dropped") {
  check_refusal("allocswap compare --prepare 'touch a' --prepare 'touch b' true",
                {"--prepare", "twice", "&&"});
  check_refusal("allocswap -b jemalloc --backend=mimalloc true", {"--backend", "twice"});
  check_refusal("allocswap compare --direct --no-direct true", {"contradict"});
  run("allocswap -b jemalloc -b jemalloc --only a --only b true");
}

}  // namespace allocswap::testing
