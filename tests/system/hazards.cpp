#include "processor/processor.h"
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

// Every backend, in every mode.
Strings all_launchers() {
  Strings launchers;
  for (const std::string& backend : kBackends) {
    for (const char* mode : {"", "--stats", "profile -o p", "profile --exact -o p"})
      launchers.push_back(cat("allocswap ", mode, " -b ", backend, " "));
  }
  return launchers;
}

}  // namespace

TEST_CASE("hazards: a bare preload shows the faults that the shim mends") {
  CHECK(shell("LD_PRELOAD=libjemalloc.so.2 own_new").code != 0);
  CHECK(shell("LD_PRELOAD=libjemalloc.so.2 hazards whole-family").code != 0);
  CHECK(shell("LD_PRELOAD=libtcmalloc_minimal.so.4 own_new").code != 0);
  CHECK(shell("LD_PRELOAD=libjemalloc.so.2 hazards wrong-sized-delete").code != 0);
  CHECK(
      shell(
          "LD_PRELOAD=$(allocswap -b mimalloc printenv LD_PRELOAD | cut -d : -f 2) hazards resize-to-nothing")
          .code != 0);
}

TEST_CASE("hazards: each scenario passes on every backend in every mode") {
  for (const std::string& scenario : split(run("hazards").out, "\n")) {
    run("hazards ", scenario);
    for (const std::string& launcher : all_launchers()) {
      const Outcome outcome = shell(cat(launcher, "hazards ", scenario));
      CHECK_MESSAGE(outcome.code == 0, launcher, scenario, ": ", outcome.err.substr(0, 200));
    }
  }
}

TEST_CASE("hazards: a fork leaves tcmalloc unlocked, though libc may offer it no pthread_atfork") {
  run("for _ in 1 2 3; do allocswap -b tcmalloc hazards fork-under-load || exit; done");
}

TEST_CASE("hazards: a fork in another namespace leaves the allocator unlocked") {
  require_fast_unwinder();
  for (const char* backend : {"tcmalloc", "jemalloc"})
    run("allocswap -b ", backend, " plugin_host --forking $P/libplain_plugin.so");
}

TEST_CASE("hazards: a program's own operator new, and a C host's C++ plugin") {
  for (const std::string& launcher : all_launchers()) {
    run(launcher, "sh -c 'own_new && plugin_host $P/libplugin_a.so $P/libplugin_b.so && own_malloc'");
    run(launcher, "own_new");
    run(launcher, "own_aligned_new");
  }
  run("LD_PRELOAD=$P/liblibc_wrapper.so allocswap --stats hazards whole-family");
}

TEST_CASE("hazards: a plugin's new_handler is heeded, and the call is tried again") {
  for (const std::string& launcher : all_launchers()) run(launcher, "plugin_host $P/libhandler_plugin.so");
}

TEST_CASE("hazards: a program that links an allocator, or has one preloaded, runs in every mode") {
  for (const auto& [allocator, library] :
       {std::pair{"tcmalloc", "libtcmalloc_minimal.so.4"}, {"jemalloc", "libjemalloc.so.2"}}) {
    const std::string program = cat("links_", allocator, " owner"), owner = cat(allocator, "\n");
    for (const char* mode : {"--stats ", "profile -o p ", "profile --exact -o p "}) {
      CHECK(run("allocswap ", mode, program).out == owner);
      CHECK(run("LD_PRELOAD=", library, " allocswap ", mode, "probe owner").out == owner);
    }
    for (const std::string& launcher : all_launchers()) run(launcher, program);
  }
}

TEST_CASE("hazards: every way of looking for glibc's malloc leads to the allocator in use, and is counted") {
  CHECK(shell("LD_PRELOAD=libjemalloc.so.2 libc_lookups deepbind").code != 0);
  for (const std::string& scenario : split(run("libc_lookups").out, "\n")) {
#ifdef ALLOCSWAP_HAS_NO_TAIL_CALLS
    if (scenario == "dlmopen") continue;
#endif
    const char* early = scenario == "deepbind-in-constructor" ? "EARLY=$P/libplain_plugin.so " : "";
    for (const std::string& backend : kBackends) {
      if (backend != "glibc") run(early, "allocswap -b ", backend, " libc_lookups ", scenario);
      run(early, "allocswap profile --exact -o p -b ", backend, " libc_lookups ", scenario);
      const Json report = run("allocswap report p --format json").json();
      const Json exchanged{{"up_to", 4 << 20}, {"calls", 2000}};
      CHECK_MESSAGE(report["sizes"].back() == exchanged, scenario, backend);
      CHECK_MESSAGE(report["totals"]["leaked_bytes"] < 1'000'000, scenario, backend);
    }
  }
}

TEST_CASE("hazards: an allocator's own functions are counted, and agree with +align16") {
  for (const std::string backend : {"tcmalloc", "jemalloc", "mimalloc"}) {
    run("allocswap -b ", backend, "+align16 api_prober aligned");
    for (const char* modifier : {"", "+align16"}) {
      const Json made = run("allocswap profile --exact -o p -b ", backend, modifier, " api_prober").json();
      const Json totals = run("allocswap report p --format json").json()["totals"];
      CHECK(made[0] > 1000);
      CHECK(totals["allocations"] == made[0]);
      CHECK(totals["frees"] == made[0]);
      CHECK(totals["allocated_bytes"] == made[1]);
      CHECK(totals["leaked_bytes"] == 0);
    }
  }
  CHECK(run("allocswap --stats api_prober").json()[0] == 0);
}

TEST_CASE("hazards: an allocator's newer functions are counted, where its tables share a segment with code") {
  require_filters();
  run("echo 'void *mi_umalloc(long, long*), mi_free_small(void*); int main(void) {"
      "for (int left = 1000; left-- > 0;) mi_free_small(mi_umalloc(9, 0)); }' | cc -xc - -xnone "
      "$P/libprefixed.so -o app");
  const Json totals = run("hardened $SOURCE/tests/samples/systemd-252-calls.txt "
                          "allocswap -b $P/libprefixed.so --export-json - ./app")
                          .json()["totals"];
  CHECK(totals["allocations"] == 1000);
  CHECK(totals["frees"] == 1000);
}

TEST_CASE("hazards: malloc_stats prints the figures of the allocator in use") {
  require_programs({"python3"});
  for (const auto& [backend, text] : {std::pair{"glibc", "in use bytes"},
                                      {"tcmalloc", "Bytes in use by application"},
                                      {"jemalloc", "jemalloc statistics"},
                                      {"mimalloc", "committed"}}) {
    CHECK_HAS(run("allocswap -b ", backend,
                  "+trim python3 -c 'import ctypes; ctypes.CDLL(\"libc.so.6\").malloc_stats()'")
                  .err,
              text);
  }
}

TEST_CASE("hazards: under a limit on memory, the recording gives way") {
  CHECK(run("allocswap profile --exact -o p limited limited-already").number() > 20'000);
  // Processes before it have used up the start of the recording.
  for (const char* line :
       {"limited address-space",
        "sh -c 'limited limited-already >/dev/null; ulimit -v 65536; limited limited-already'"}) {
    const Outcome outcome = run("allocswap profile --exact -o p ", line);
    CHECK(outcome.number() <= 65'536 / 16);
    CHECK_HAS(outcome.err, "[overflow");
    CHECK(run("allocswap report p --format json").json()["processes"].back()["totals"]["allocations"] >
          65'536);
  }
  CHECK(run("allocswap profile --exact -o p limited locked").number() < 200);
  CHECK(run("allocswap report p --format json").json()["lost"]["samples"] == 0);
}

TEST_CASE("hazards: +trim's thread does not stop a change of user") {
  const std::string change = "setpriv --reuid=65534 --regid=65534 --clear-groups true";
  if (shell(change).code != 0) skip("only root can change its user");
  for (const std::string& backend : kBackends) run("allocswap -b ", backend, "+trim ", change);
}

TEST_CASE("hazards: +align16 gives tiny blocks glibc's alignment") {
  CHECK(shell("allocswap -b jemalloc probe tiny-blocks").code == 1);
  for (const std::string& backend : kBackends) run("allocswap -b ", backend, "+align16 probe tiny-blocks");
}

TEST_CASE("hazards: counts stay exact under threads, fork and dlopen") {
  for (const char* launcher : {"-b glibc", "-b jemalloc --exact", "-b mimalloc", "-b tcmalloc --exact"}) {
    const double pairs = run("allocswap profile -o p ", launcher, " stress 1").number();
    const Json functions = run("allocswap report p --format json").json()["allocations_by_function"];
    CHECK(functions["memalign"]["calls"] == pairs);
    CHECK(functions["new[]"]["calls"] == pairs);
  }
}

TEST_CASE("hazards: a program that the swap cannot reach is named, and runs as it is") {
  run("printf '#!/usr/bin/env static\\n' >script; chmod +x script; ln -s $P/static link");
  const std::vector<std::pair<const char*, const char*>> cases{
      {"static", "statically linked"}, {"./script", "statically linked"},
      {"./link", "statically linked"}, {"own_malloc", "its own malloc"},
      {"own_api", "nallocx"},          {"ASAN_OPTIONS=detect_leaks=0 sanitized", "sanitizer"}};
  for (const auto& [command, finding] : cases) {
    const Strings words = split(command, " ");
    const std::string prefix = words.size() > 1 ? words[0] : "";
    for (const char* mode : {"", "--stats", "profile -o p"}) {
      const Outcome outcome = run(prefix, " allocswap ", mode, " -b mimalloc ", words.back());
      CHECK(outcome.out == "hello\n");
      CHECK_HAS(outcome.err, finding);
    }
    check_refusal(cat("allocswap --strict -b mimalloc ", words.back()), {finding, "--strict"});
  }
  CHECK_LACKS(shell("ABORT=1 allocswap --stats -b mimalloc static").err, "crashed on a swapped");
  CHECK(run("allocswap --strict -b jemalloc+narenas=1 own_api").err.empty());
}

TEST_CASE("hazards: a Go program is named, and runs as it is") {
  require_programs({"go"});
  run("printf 'package main\\nfunc main() { println(\"hello\") }' >go.go; CGO_ENABLED=0 go build -o gopher "
      "go.go");
  for (const char* mode : {"", "--stats", "profile -o p"}) {
    const Outcome outcome = run("allocswap ", mode, " -b mimalloc ./gopher");
    for (const char* part : {"hello", "Go"}) CHECK_HAS(outcome.err, part);
  }
}

TEST_CASE("hazards: a setuid program is named") {
  const bool is_root = geteuid() == 0;
  if (shell(is_root ? "cp /usr/bin/id program && chown 65534 program && chmod u+s program && test "
                      "$(./program -u) = 65534"
                    : "ln -s /usr/bin/passwd program && test -u program && grep -q 'NoNewPrivs:.0' "
                      "/proc/self/status")
          .code != 0)
    skip("there is no setuid program that takes effect here");
  check_refusal("allocswap --strict -b mimalloc ./program", {"setuid"});
}

TEST_CASE("hazards: real programs behave as they do without us") {
  require_programs({"git", "jq", "sqlite3", "ssh-keygen"});
  require_real_speed();
  run("$SOURCE/scripts/compat --quick");
}

}  // namespace allocswap::testing
