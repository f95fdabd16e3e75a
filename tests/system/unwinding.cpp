// Stacks through unusual frames, and libunwind as the judge of usual ones.
#include "tests/harness.h"

namespace allocswap::testing {

TEST_CASE("unwinding: stacks through signals, realigned frames and hand-written assembly reach main") {
  require_fast_unwinder();
  run("allocswap profile -o p odd_frames all");
  for (const auto& [function, callers] : {std::pair{"under_assembly", "all;hand_written"},
                                          {"under_two_of_them", "hand_written"},
                                          {"under_realigned", "realigned"},
                                          {"under_vast", "vast"},
                                          {"under_signal ", "spin"},
                                          {"under_signal_and_assembly", "spin"}}) {
    const std::string stack = run("allocswap report p --format folded | grep -F '", function, "'").out;
    CHECK_HAS(stack, "main;");
    CHECK_HAS(stack, callers);
  }
}

TEST_CASE("unwinding: libunwind takes none of the program's descriptors, libraries or exceptions") {
  CHECK(run("allocswap profile -o p odd_frames unnoticed").out == run("odd_frames unnoticed").out);
  CHECK_HAS(run("allocswap report p --format folded | grep under_assembly").out, "main;");
}

TEST_CASE("unwinding: libunwind agrees, stack by stack, on real programs") {
  require_fast_unwinder();
  require_programs({"jq", "sqlite3", "/usr/bin/python3"});
  for (const char* command :
       {"jq -n '[range(3000) | {a: tostring}] | length'", "perl -e 'my %h = map { $_, [$_] } 1..3000'",
        "sqlite3 :memory: 'with t(n) as (select 1 union select n + 1 from t limit 3000) select count(*) from "
        "t'",
        "/usr/bin/python3 -c 'import json, sqlite3, threading; threading.Thread(target=json.dumps, args=[[0] "
        "* 999]).start()'"}) {
    const std::string told =
        run("rm -f told; ORACLE_FILE=told LD_PRELOAD=$P/liboracle.so ", command, " >/dev/null; cat told").out;
    const Strings counts = split(told, " \n");
    CAPTURE(told);
    CHECK(std::stoi(counts.end()[-2]) > 200);
    CHECK(counts.back() == "0");
  }
}

}  // namespace allocswap::testing
