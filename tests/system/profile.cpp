#include <protozero/pbf_reader.hpp>

#include "launcher/system/search.h"
#include "profiler/export/report.h"
#include "profiler/format/gzip.h"
#include "profiler/format/profile_file.h"
#include "tests/harness.h"

namespace allocswap::testing {

TEST_CASE("profile: each figure lands on its site, on every backend") {
  for (const std::string& backend : kBackends) {
    const Json report = profile_of(cat("--exact -b ", backend, " sites known"));
    const Json tiny = site_of(report, "shop::tiny_temporaries");
    CHECK(tiny["allocations"]["estimate"] == 500);
    CHECK(tiny["temporary"]["estimate"] == 500);
    CHECK(tiny["typical_size_bytes"] == 8);
    CHECK(tiny["typical_lifetime_seconds"] > 0);
    CHECK_HAS(tiny["place"], "sites.cpp:");
    CHECK(site_of(report, "shop::leak")["leaked"]["estimate"] == 10'000);
    CHECK(site_of(report, "shop::build_peak")["peak"]["estimate"] == 40 << 20);
    CHECK(site_of(report, "shop::after_peak")["peak"]["estimate"] == 0);
    CHECK(site_of(report, "shop::for_other_thread")["cross_thread_frees"] == 1);
    CHECK(site_of(report, "shop::inlined_helper")["callers"][0] == "shop::calls_inlined");
    CHECK(site_of(report, "shop::fill_vector<>")["bytes"]["estimate"] == 50 * 24);
  }
  // A stack goes on through a signal handler's frame.
  require_fast_unwinder();
  CHECK_HAS(run("allocswap report p --format folded --metric leaked | grep ' 55$'").out,
            "shop::known;shop::raises_signal;");
}

TEST_CASE("profile: stacks that differ only far from the call are told apart") {
  const std::string stacks =
      run("allocswap profile --exact -o p sites twins; allocswap report p --format folded").out;
  CHECK_HAS(stacks, "left_twin;shop::tiny_temporaries;shop::xmalloc 10000");
  CHECK_HAS(stacks, "right_twin;shop::tiny_temporaries;shop::xmalloc 20000");
}

TEST_CASE("profile: samples estimate rare large and frequent tiny blocks alike") {
  const Json report = profile_of("sites mixed");
  CHECK(report["sampled"] == true);
  for (const auto& [function, calls] :
       {std::pair{"shop::tiny_temporaries", 2'670'000.0}, {"shop::wide_temporaries", 330'000.0}}) {
    const Json amount = site_of(report, function)["allocations"];
    CHECK(amount["estimate"].get<double>() == doctest::Approx(calls).epsilon(0.1));
    CHECK(amount["margin"] > 0);
  }
}

TEST_CASE("profile: a crash and a killed child lose nothing") {
  const Json report = profile_of("sites forks");
  CHECK(report["exit_code"] == 134);
  REQUIRE(report["processes"].size() == 2);
  CHECK(report["processes"][1]["totals"]["allocations"] == 70);
  CHECK(site_of(report, "shop::leak")["allocations"]["estimate"] == 10);
}

TEST_CASE("profile: an unloaded library keeps its names") {
  const Json report = profile_of("plugin_host $P/libplugin_a.so $P/libplugin_b.so $P/libplugin_a.so");
  CHECK(site_of(report, "made_in_a")["allocations"]["estimate"] == 2);
  CHECK(site_of(report, "made_in_b")["allocations"]["estimate"] == 1);
}

TEST_CASE("profile: a stripped program gets offsets, or names from a debug file or a server") {
  require_programs({"python3"});
  run(R"sh(id=$(readelf -n $P/sites | awk '/Build ID/ {print $3}'); mkdir -p debug/.build-id/${id:0:2} served/buildid/$id
         objcopy --only-keep-debug $P/sites served/buildid/$id/debuginfo; strip -o stripped $P/sites
         cp served/buildid/$id/debuginfo debug/.build-id/${id:0:2}/${id:2}.debug)sh");
  const std::string start =
      run("nm -C $P/sites | awk '/shop::build_peak/ {sub(/^0*/, \"\"); printf $1}'").out;
  CHECK(site_of(profile_of("./stripped known"), cat("stripped+0x", start))["peak"]["estimate"] == 40 << 20);
  CHECK_HAS(run("allocswap report p").out, "DEBUGINFOD_URLS");
  CHECK_HAS(site_of(profile_of("--debug-dir debug ./stripped known"), "shop::leak")["place"], "sites.cpp:");
  if (!find_library("libdebuginfod.so.1")) skip("libdebuginfod is not installed");
  run(R"sh(python3 -u -m http.server 0 --bind 127.0.0.1 --directory served >log 2>&1 & trap 'kill $!' EXIT; await 'grep -q port log'
         no_proxy=127.0.0.1 DEBUGINFOD_URLS=http://127.0.0.1:$(grep -oP 'port \K\d+' log) allocswap profile -o p ./stripped known)sh");
  CHECK_HAS(run("rm -r stripped debug served cache; allocswap report p").out, "shop::leak");
}

TEST_CASE("profile: findings name their evidence") {
  const Json findings = profile_of("sites wasteful")["findings"];
  CHECK_HAS(item_with(findings, "kind", "realloc-growth")["evidence"], "append_slowly");
  CHECK_HAS(item_with(findings, "kind", "temporaries")["evidence"], "tiny_temporaries");
  CHECK_HAS(item_with(findings, "kind", "large-blocks")["advice"], "glibc+keep");
  CHECK_HAS(item_with(findings, "kind", "held-memory")["advice"], "glibc+trim");
  CHECK(split(run("allocswap report p").out, "\n").size() <= 48);
  CHECK_HAS(item_with(profile_of("-b glibc+trim_threshold=1G sites wasteful")["findings"], "kind",
                      "held-memory")["advice"],
            "glibc+trim=1+trim_threshold=1G");
  CHECK(profile_of("sites known")["findings"].empty());
}

TEST_CASE("profile: pprof reads the export, and a diff shows what grew") {
  require_programs({"go"});
  run("allocswap profile -o base sites known; allocswap profile --exact -o new sites wasteful; allocswap "
      "report base -o base.pb.gz");
  const std::string pprof = "HOME=$PWD go tool pprof -symbolize=none ";
  CHECK_HAS(run(pprof, "-sample_index=alloc_objects -top base.pb.gz | grep xmalloc").out, "500");
  CHECK_HAS(run(pprof, "-sample_index=inuse_space -unit=B -top base.pb.gz | grep shop::leak").out, "10000B");
  CHECK_HAS(run(pprof, "-raw base.pb.gz").out, run("readelf -n $P/sites | awk '/Build ID/ {print $3}'").out);
  const Json diff = run("allocswap report new --diff base --format json").json();
  CHECK(site_of(diff, "shop::tiny_temporaries")["allocations"]["estimate"] == 199'500);
  CHECK(site_of(diff, "shop::leak")["leaked"]["estimate"] == -10'000);
  CHECK_HAS(run("allocswap report base --diff base").out, "Nothing grew");
  check_refusal("allocswap report base -o base", {"both an input and an output"});
}

TEST_CASE("profile: the pprof export numbers its parts in order, and starts with the program") {
  run("allocswap profile -o p sh -c 'sites known; true'");
  Profile profile = load_profile("p");
  // Two functions of one name, the second in a file that was named earlier.
  profile.locations[0].lines = {{"first", "a.c", 1}, {"twin", "b.c", 1}, {"twin", "a.c", 1}};
  const std::string message = gunzip(pprof_report({profile}));
  std::map<uint32_t, uint64_t> counts;
  Strings strings;
  int64_t first_file = 0;
  for (protozero::pbf_reader root(message); root.next();) {
    const uint64_t place = ++counts[root.tag()];
    if (root.tag() == 6) {
      strings.push_back(root.get_string());
    } else if (root.tag() == 9) {
      CHECK(std::abs(root.get_int64() / 1'000'000'000 - std::time(nullptr)) < 600);
    } else if (root.tag() >= 3 && root.tag() <= 5) {
      const bool is_first_mapping = root.tag() == 3 && place == 1;
      protozero::pbf_reader part = root.get_message();
      CHECK((part.next(1) && part.get_uint64() == place));
      if (is_first_mapping && part.next(5)) first_file = part.get_int64();
    } else {
      root.skip();
    }
  }
  CHECK(base_name(strings.at(first_file)) == "sites");
  CHECK(counts[9] + counts[11] == 2);  // The time, and the period's type.
}

TEST_CASE("profile: top watches and saves a running program") {
  require_programs({"tmux"});
  const Outcome outcome = run(R"sh(
    allocswap profile -o p sites forever 2>/dev/null & launcher=$!
    t() { tmux -S "$PWD/tmux" "$@"; }; trap 'kill $launcher; t kill-server' EXIT
    await 'allocswap top $launcher 2>/dev/null | grep -q tiny_temporaries'
    allocswap top 2>&1 | grep -o 'sites forever' | wc -l | grep -qx 1 || exit 1
    allocswap top "$(pgrep -P $launcher -x sites)" --snapshot snapshot
    t -f /dev/null new-session -d "allocswap top $launcher; touch left"
    await 't capture-pane -p | grep -q tiny_temp' && t capture-pane -p && t send-keys q && await 'test -e left')sh");
  CHECK_HAS(outcome.out, "allocations/s");
  CHECK_HAS(run("allocswap report snapshot").out, "still running");
}

TEST_CASE("profile: saving keeps the lifetime of a site with few samples") {
  Profile profile = load_profile(SOURCE_DIR "/tests/samples/version-1.profile");
  profile.sites[0].figures.leaked_blocks = 0;
  profile.sites[0].figures.timed_blocks = 1.4;
  profile.sites[0].figures.log_lifetime = 1.4 * std::log(2e6);
  CHECK(decode_profile(encode_profile(profile), "").sites[0].figures.typical_lifetime() * 1e3 ==
        doctest::Approx(2).epsilon(0.01));
}

TEST_CASE("profile: it says that Python keeps small objects from malloc") {
  require_programs({"/usr/bin/python3"});
  CHECK_HAS(run("allocswap --stats /usr/bin/python3 -c pass").err, "PYTHONMALLOC=malloc");
  CHECK_LACKS(run("PYTHONMALLOC=malloc allocswap --stats /usr/bin/python3 -c pass").err, "small objects");
}

TEST_CASE("profile: a file of every released format opens whole") {
  for (const char* version : {"1", "2"}) {
    const Json report =
        run("allocswap report $SOURCE/tests/samples/version-", version, ".profile --format json").json();
    CHECK(site_of(report, "shop::leak")["leaked"]["estimate"] == 10'000);
    CHECK(site_of(report, "shop::tiny_temporaries")["temporary"]["estimate"] == 500);
    CHECK(site_of(report, "shop::inlined_helper")["callers"][0] == "shop::calls_inlined");
    CHECK(report["totals"]["peak_bytes"] > 40 << 20);
    CHECK(report["totals"]["lost_bytes"].is_null());
  }
  const std::string sample = "$SOURCE/tests/samples/version-1.profile";
  check_refusal(cat("head -c 500 ", sample, " >cut; allocswap report cut"), {"cut short"});
  check_refusal(
      cat("zcat <", sample, R"sh( | sed 's/"format_version":1/"format_version":4/' | allocswap report -)sh"),
      {"upgrade allocswap"});
  check_refusal("allocswap report /etc/passwd", {"not an allocswap profile"});
}

}  // namespace allocswap::testing
