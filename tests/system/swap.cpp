#include "launcher/backend/library.h"
#include "launcher/system/huge_page_mode.h"
#include "profiler/recording/layout.h"
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

std::string path_of(const char* backend) { return open_library(backend).path; }

// The four backends and `another`.
Strings with_tbb_if_installed(const std::string& another) {
  Strings specs = kBackends;
  specs.push_back(another);
  if (find_installed(tbbmalloc_backend())) specs.emplace_back("tbbmalloc");
  return specs;
}

// What the model's calls added to the counts of a run that made none.
void check_counts(const std::string& launcher, const std::string& to_json, int seed, const char* ending) {
  CAPTURE(launcher);
  const auto counts_of = [&](int calls) {
    const Json expected = shell(cat("allocswap ", launcher, " model ", seed, " ", calls, " ", ending)).json();
    return std::pair(expected, run(to_json).json());
  };
  const Json idle = counts_of(0).second;
  const auto [expected, busy] = counts_of(5000);
  const auto added = [&, &busy = busy](const std::string& path) {
    return busy.at(Json::json_pointer(path)).get<int64_t>() -
           idle.at(Json::json_pointer(path)).get<int64_t>();
  };
  for (const std::string function : std::span(recording::kAllocatingNames).first(recording::kPymalloc)) {
    CAPTURE(function);
    CHECK(expected[function][0] > 100);
    CHECK(added(cat("/allocations_by_function/", function, "/calls")) == expected[function][0]);
    CHECK(added(cat("/allocations_by_function/", function, "/bytes")) == expected[function][1]);
  }
  CHECK(added("/totals/frees") == expected["frees"]);
  if (contains(launcher, "--exact")) CHECK(added("/totals/leaked_bytes") == expected["live"]);
}

}  // namespace

TEST_CASE("swap: the chosen allocator serves the blocks") {
  for (const std::string& backend : kBackends) {
    for (const char* mode : {"", "--stats", "--thp", "--no-children"}) {
      CHECK(run("allocswap -b ", upper_case(backend), " ", mode, " probe owner").out == backend + "\n");
    }
    CHECK(run("allocswap -b ", backend, " sh -c 'probe owner'").out == backend + "\n");
  }
  CHECK(run("allocswap probe owner").out == "glibc\n");
  CHECK(run("allocswap -b glibc links_jemalloc owner").out == "glibc\n");
  CHECK(run("allocswap -b mimalloc links_jemalloc owner").out == "mimalloc\n");
}

TEST_CASE("swap: oneTBB's allocator serves the blocks") {
  if (!find_installed(tbbmalloc_backend()))
    skip("tbbmalloc is not installed, so the other tests leave it out too");
  CHECK(run("allocswap -b ", path_of("tbbmalloc"), " probe owner").out == "tbbmalloc\n");
}

TEST_CASE("swap: a mimalloc with only mi_ names is routed to") {
  CHECK(run("LD_PRELOAD=$P/libprefixed.so probe owner").out == "glibc\n");
  CHECK(run("allocswap -b $P/libprefixed.so probe owner").out == "mimalloc\n");
  CHECK_HAS(run("allocswap -b $P/libprefixed.so --stats probe owner").err, "served by mimalloc 3.4.1");
  CHECK_HAS(run("allocswap -b $P/libprefixed.so+thp env").out, "MIMALLOC_ALLOW_THP=1");
  const Outcome future = run("allocswap -b $P/libfuture.so+novelty=3 env");
  CHECK_HAS(future.out, "MIMALLOC_NOVELTY=3");
  CHECK_HAS(future.err, "passed on unchecked");
}

TEST_CASE("swap: +thp and +nothp work on every backend and thread") {
  const std::string mode = kernel_huge_page_mode();
  if (!offers_huge_pages(mode)) {
    CHECK_HAS(run("allocswap -b glibc+thp true").err, "has no effect");
    skip("this kernel offers no huge pages");
  }
  for (const std::string& backend : with_tbb_if_installed("$P/libbump.so")) {
    CAPTURE(backend);
    for (const std::string& share : split(run("allocswap -b ", backend, "+thp probe huge").out, "\n"))
      CHECK(std::stoi(share) >= 70);
    CHECK(run("allocswap -b ", backend, "+nothp probe thp-disabled").out == "1\n");
  }
  CHECK(run("allocswap -b jemalloc+nothp+thp=always probe huge").out == "0\n0\n");
  run("allocswap -b tcmalloc+thp --export-json long.json probe huge");
  CHECK(json_file("long.json")["resources"]["huge_page_share"] > 0.5);
}

TEST_CASE("swap: counts match a model of random calls, and survive _exit and SIGKILL") {
  int seed = 0;
  for (const std::string& backend : with_tbb_if_installed("$P/libprefixed.so")) {
    run("allocswap -b ", backend, " model ", ++seed, " 5000");
    check_counts(cat("-b ", backend, " --export-json s.json"), "cat s.json", ++seed, "kill");
    check_counts(cat("profile -o p -b ", backend), "allocswap report p --format json", ++seed, "exit");
    check_counts(cat("profile --exact -o p -b ", backend), "allocswap report p --format json", ++seed, "");
  }
}

TEST_CASE("swap: what our own libraries allocate is left out") {
  const auto totals = [](const std::string& spec) {
    return run("allocswap -b ", spec, " --export-json - true").json()["totals"];
  };
  CHECK(totals("glibc+thp")["allocations"] == 0);
  for (const std::string& spec : with_tbb_if_installed("jemalloc+trim=1")) {
    if (spec == "tbbmalloc") require_fast_unwinder();  // It allocates through the loader.
    CHECK_MESSAGE(totals(spec)["allocations"] == 0, spec);
  }
}

TEST_CASE("swap: --stats covers children") {
  const Json stats =
      run("allocswap --export-json - sh -c 'for i in 1 2 3; do model 1 1000 >/dev/null; done'").json();
  const Json one = run("allocswap --export-json s.json model 1 1000").json();
  CHECK(stats["allocations_by_function"]["valloc"]["calls"] == 3 * one["valloc"][0].get<int>());
  const Outcome text = run("allocswap --stats sh -c 'model 1 1000; true'");
  for (const char* part : {"processes covered", "model", "new[]", "peak RSS", "page faults", "<= 16 B"})
    CHECK_HAS(text.err, part);
  CHECK_LACKS(text.err, "\033");
}

TEST_CASE("swap: memory that never passes through malloc is pointed out, and no other") {
  const std::string note = "never passed through malloc";
  CHECK_HAS(run("allocswap compare -r 2 -b mimalloc probe own-heap").out, note);
  CHECK_LACKS(run("allocswap --stats --no-children sh -c 'probe large-block; :'").err, note);
  for (const char* mode : {"--stats", "profile -o p", "profile -o p -b jemalloc"}) {
    const std::string report = run("allocswap ", mode, " probe own-heap").err;
    CHECK_HAS(report, note);
    CHECK_LACKS(report, "the allocator holds");
    for (const char* scenario : {"large-block", "idle-arenas"})
      CHECK_LACKS(run("allocswap ", mode, " probe ", scenario).err, note);
  }
}

TEST_CASE("swap: settings merge with the user's, and the inner call wins") {
  CHECK(run("MALLOC_CONF=narenas:4,abort:true allocswap -b jemalloc+narenas=1 printenv MALLOC_CONF").out ==
        "abort:true,narenas:1\n");
  CHECK(run("GLIBC_TUNABLES=glibc.rtld.nns=2 allocswap -b glibc+mmap_threshold=16M printenv GLIBC_TUNABLES")
            .out == "glibc.rtld.nns=2:glibc.malloc.mmap_threshold=16777216\n");
  CHECK_HAS(run("LD_PRELOAD=libm.so.6 allocswap -b jemalloc printenv LD_PRELOAD").out,
            "libjemalloc.so.2:libm.so.6");
  CHECK(run("LD_PRELOAD=libjemalloc.so.2 allocswap -b glibc probe owner").out == "glibc\n");
  CHECK(run("allocswap -b jemalloc+thp allocswap -b tcmalloc probe owner").out == "tcmalloc\n");
  CHECK(run("allocswap -b mimalloc allocswap --stats probe owner").out == "mimalloc\n");
  CHECK(run("allocswap -b glibc+nothp allocswap -b jemalloc probe thp-disabled").out == "0\n");
  CHECK(run("MALLOC_CONF=abort:true allocswap -b jemalloc+thp allocswap -b glibc printenv MALLOC_CONF").out ==
        "abort:true\n");
  CHECK(run("allocswap -b jemalloc+thp env MALLOC_CONF=mine:1 allocswap -b glibc printenv MALLOC_CONF").out ==
        "mine:1\n");
  const std::string sorted = " env | grep -v ^_= | sort";
  CHECK(run("export LD_PRELOAD=libm.so.6; allocswap -b mimalloc+thp --stats --no-children env", sorted).out ==
        run("export LD_PRELOAD=libm.so.6;", sorted).out);
}

TEST_CASE("swap: bad input gets its cause and its cure") {
  check_refusal("allocswap -b mimaloc true", {"did you mean 'mimalloc'"});
  check_refusal("allocswap -b glibc+arena_mx=2 true", {"did you mean 'arena_max'"});
  check_refusal("allocswap -b glibc+tph true", {"did you mean 'thp'"});
  check_refusal("allocswap -b glibc+tcache_count=70000 true", {"65535"});
  check_refusal("allocswap -b glibc+nothp --thp true", {"contradict"});
  check_refusal("allocswap -b /nowhere/lib.so true", {"No such file"});
  check_refusal("allocswap -b /etc/passwd true", {"not a whole shared library"});
  check_refusal("allocswap -b $P/libplugin_a.so true", {"is no allocator"});
  check_refusal(cat("head -c 9000 ", path_of("mimalloc"), " >cut.so; allocswap -b ./cut.so true"),
                {"not a whole"});
  check_refusal("cp $P/libbump.so . && chmod 666 libbump.so && allocswap -b ./libbump.so true",
                {"other users can write"});
  check_refusal("allocswap help tnue", {"did you mean 'tune'"});
  check_refusal("allocswap --stat true", {"did you mean '--stats'"});
  check_refusal("allocswap -b", {"needs a value"});
  check_refusal("allocswap", {"no command"});
  check_refusal("allocswap -b glibc no-such-command", {"not found"}, kExitNotFound);
  // ImageMagick has a program of this name.
  check_refusal("PATH=$BUILD allocswap -b mimalloc compare true", {"must be the first argument"},
                kExitNotFound);
  check_refusal("allocswap -b mimalloc compart true", {"check the spelling"}, kExitNotFound);
  check_refusal("touch report; allocswap ./report", {"chmod +x"}, kExitCannotRun);
  check_refusal("allocswap comprae -- true", {"did you mean 'compare'"}, kExitNotFound);
  check_refusal("allocswap --stats /etc/passwd", {"not executable"}, kExitCannotRun);
  check_refusal("echo 1 >in; allocswap --export-json in cat in", {"both an input and an output"});
  check_refusal("allocswap --export-json no/s.json touch ran", {"folder does not exist"});
  CHECK(shell("test -e ran").code == 1);
}

TEST_CASE("swap: backends lists what is installed") {
  const std::string text = run("allocswap backends").out;
  for (const std::string& backend : kBackends) CHECK_HAS(text, open_library(backend).title());
  CHECK_HAS(text, cat("Huge pages: ", kernel_huge_page_mode()));
}

TEST_CASE("swap: an installed copy works from any folder, spaces too") {
  require_programs({"meson"});
  run("meson install -C $BUILD --no-rebuild --quiet --destdir \"$PWD/a place\"");
  const std::string installed = "\"$(find \"$PWD/a place\" -path '*/bin/allocswap')\"";
  CHECK(run(installed, " -b mimalloc+thp probe owner").out == "mimalloc\n");
  CHECK(run(installed, " --export-json - model 1 100 | tail -n +2").json()["totals"]["allocations"] > 30);
  CHECK(
      run("cp $P/libprefixed.so 'a place/lib++.so'; allocswap -b './a place/lib++.so+thp' probe owner").out ==
      "mimalloc\n");
}

}  // namespace allocswap::testing
