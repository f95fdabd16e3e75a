// Two profiles against each other, several as one, and part of one.
#include "profiler/analysis/selection.h"
#include "profiler/export/report.h"
#include "profiler/format/profile_file.h"
#include "tests/harness.h"

namespace allocswap::testing {

TEST_CASE("diff: it shows what grew and what shrank, by name across a rebuild") {
  run("allocswap profile --exact -o old growth fixed-work 50; mkdir rebuilt;",
      "objcopy --remove-section .note.gnu.build-id $P/growth rebuilt/growth;",
      "allocswap profile --exact -o new rebuilt/growth fixed-work 91");
  const Json diff = run("allocswap report new --diff old --format json").json();
  const auto allocations = [&](const char* name) { return site_of(diff, name)["allocations"]; };
  CHECK(allocations("keep_session")["estimate"] == 4100);
  CHECK(allocations("cache_entry")["before"] == 950);
  CHECK(allocations("cache_entry")["after"] == 909);
  CHECK(allocations("load_table")["changed"] == false);
  CHECK_HAS(diff["not_comparable"][0], "another command");
  const std::string text = run("allocswap report new --diff old").out;
  CHECK_HAS(text, "-41 950 909 cache_entry");
  CHECK_LACKS(text, "load_table");
  CHECK(run("allocswap report old --diff old --format json").json()["not_comparable"].empty());
}

TEST_CASE("diff: growth in leaks or temporaries alone is shown, but none within its error bar") {
  const Profile base = load_profile(SOURCE_DIR "/tests/samples/version-1.profile");
  for (const auto figure : {&SiteFigures::leaked, &SiteFigures::temporary}) {
    Profile newer = base;
    (newer.sites[0].figures.*figure).value += 777;
    CHECK_HAS(text_report({with_base(newer, base), &base}), "site that grew");
  }
  Profile unsure = base;
  unsure.sites[0].figures.temporary = {2250, 1370.0 * 1370};
  CHECK_HAS(text_report({with_base(unsure, base), &base}), "Nothing grew");
}

TEST_CASE("diff: the gate fails only on growth that is shown, and names its site") {
  run("for run in old:50 same:50 new:91; do\n",
      "allocswap profile --sample-interval 16K -o ${run%:*} growth fixed-work ${run#*:}; done");
  const std::string gate = "allocswap report new --diff old --fail-above ";
  for (const char* limit : {"peak=+10%", "peak=10%", "leaked=+1MiB", "allocations=+4k"})
    check_refusal(gate + limit, {"above the limit", "keep_session"}, 1);
  for (const char* limit : {"peak=+30%", "leaked=+8M", "allocations=+5k"}) run(gate, limit);
  run("allocswap report old --diff new --fail-above peak=+0%");
  run("allocswap report same --diff old --fail-above peak=+10% --fail-above allocations=+0");
  check_refusal(gate + "peak=-10%", {"peak=+10%"});
  check_refusal(gate + "speed=+10%", {"allocations"});
  check_refusal(gate + "peak=+10% --focus nothing_of_the_kind", {"could never fail"});
  check_refusal("allocswap report new --fail-above peak=+10%", {"add --diff"});
}

TEST_CASE("report: several profiles are summed, and sites can be chosen") {
  run("allocswap profile -o one sites known; allocswap profile -o two -b jemalloc sites known");
  const auto report = [](const char* options) {
    return run("allocswap report --format json ", options).json();
  };
  const Json sum = report("one two");
  CHECK(sum["runs"] == 2);
  CHECK(site_of(sum, "shop::leak")["leaked"]["estimate"] == 20'000);
  CHECK(sum["totals"]["peak_bytes"] > 80 << 20);
  CHECK(report("one --top 2")["sites"].size() == 2);
  CHECK(report("one --focus 'shop::(leak|build_peak)$'")["sites"].size() == 2);
  CHECK(report("one --focus ::leak --focus build_peak --ignore peak")["totals"]["leaked_bytes"] == 10'000);
  CHECK_LACKS(report("one --ignore 'sites\\.cpp'")["sites"].dump(), "shop::");
  check_refusal("allocswap report one --focus 'operator new['", {"no regular expression"});
  check_refusal("allocswap report one --top 0", {"--top"});
}

}  // namespace allocswap::testing
