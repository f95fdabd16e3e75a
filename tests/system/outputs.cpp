// What compare checks of a run, beside its stdout.
#include "support/escape.h"
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

// The line sees $word, which is another on mimalloc.
Json compare_line(const std::string& line, const std::string& options = "") {
  require_filters();
  return run("allocswap compare -r 2 -b jemalloc,mimalloc --export-json - ", options, " ",
             shell_quote("case $LD_PRELOAD in *mimalloc*) word=odd;; *) word=usual;; esac; " + line))
      .json();
}

void check_only_mimalloc_differs(const Json& comparison, const std::string& output) {
  CHECK(comparison["results"][1]["times"].size() == 2);
  CHECK(comparison["results"][1]["note"].get<std::string>().empty());
  CHECK(comparison["results"][2]["verdict"] == "output-differs");
  CHECK_HAS(comparison["results"][2]["note"], output);
}

}  // namespace

TEST_CASE("outputs: a file that differs is found under its last name, on every schedule") {
  for (const char* options :
       {"", "--schedule sequential", "--prepare true", "--goal memory", "--schedule lockstep"})
    check_only_mimalloc_differs(compare_line("echo $word >plain", options), "plain");
  check_only_mimalloc_differs(compare_line("echo $word >t$$; mv t$$ renamed"), "renamed");
  check_only_mimalloc_differs(compare_line("echo $word >t$$; ln -f t$$ linked; rm t$$"), "linked");
  check_only_mimalloc_differs(
      compare_line("rm -rf last; mkdir -p d$$/in; cd d$$; echo $word >in/file; mv ../d$$/ ../last"),
      "last/in/file");
  check_only_mimalloc_differs(compare_line("test $word = odd || echo same >stale"), "stale");
}

TEST_CASE("outputs: a file that varies on stock blames nobody, and the report says what was compared") {
  const Json comparison = compare_line("echo same >kept; date +%N >stamp; echo >>log; echo >t$$; rm t$$");
  for (const Json& result : comparison["results"]) CHECK(result["speedup"].is_object());
  CHECK_HAS(comparison["notes"].dump(),
            "Checked against stock: the exit status, stdout, 1 file (kept). Not compared, since stock's own "
            "varies: log, stamp.");
  const Json unchecked = compare_line("echo $word | tee out", "--no-check-output");
  CHECK(unchecked["results"][2]["speedup"].is_object());
  CHECK_HAS(unchecked["notes"].dump(), "Checked against stock: the exit status.");
}

TEST_CASE("outputs: --check must succeed, and print what it does on stock") {
  const std::string stamped = "echo $word $(date +%N) >out";
  check_only_mimalloc_differs(compare_line(stamped, "--check 'grep -q usual out'"), "did not pass --check");
  check_only_mimalloc_differs(compare_line(stamped, "--check 'cut -c1-3 out'"), "the output of --check");
  check_refusal("allocswap compare --check 'echo why >&2; false' true", {"stock itself", "--check", "why"});
  check_only_mimalloc_differs(
      run("allocswap compare -r 2 -b jemalloc,mimalloc --export-json - --side-by-side --ready log:up --load "
          "true --check '! grep mimalloc {dir}/on' "
          "-- sh -c 'echo $LD_PRELOAD >{dir}/on; echo up; exec sleep 100.75'")
          .json(),
      "did not pass --check");
}

TEST_CASE("outputs: a command that cannot bear tracing is still compared") {
  const Json comparison = compare_line("grep -q 'TracerPid:.0' /proc/self/status");
  CHECK(comparison["results"][2]["speedup"].is_object());
  CHECK_HAS(comparison["notes"].dump(), "its files are unknown");
}

}  // namespace allocswap::testing
