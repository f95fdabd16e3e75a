// The check that each descendant gets, and --only.
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

void build_musl_child() {
  require_programs({"musl-gcc"});
  run("echo 'int puts(const char*); int main(void) { puts(\"hello\"); }' | musl-gcc -xc - -o musl");
}

// The allocator of each process in the summary, by its program's name.
Json served_in(const std::string& file) {
  const Json summary = json_file(file);
  Json served = Json::object();
  for (const Json& process : summary["processes"]) {
    const std::string title = summary["served_by"][process["allocator"].get<std::string>()];
    served[std::string(base_name(process["program"].get<std::string>()))] = title.substr(0, title.find(' '));
  }
  return served;
}

}  // namespace

TEST_CASE("children: every way of starting a program checks it") {
  build_musl_child();
  run("printf '#!/bin/sh\nexec $P/probe owner' >owner; chmod +x owner");
  CHECK(shell("LD_PRELOAD=$BUILD/shim/liballocswap-cxx.so ./musl").code == 127);
  for (const std::string& way : split(run("starter").out, "\n")) {
    for (const char* options : {"-b jemalloc", "-b glibc+thp", "profile -o p"})
      CHECK(run("allocswap ", options, " starter ", way, " musl").out == "hello\n");
    CHECK(run("allocswap -b jemalloc starter ", way, " owner").out == "jemalloc\n");
  }
}

TEST_CASE("children: one that the preload would harm runs as it does alone, and is listed") {
  build_musl_child();
  run("echo \"#!$PWD/musl\" >script; chmod +x script");
  std::vector<std::pair<const char*, const char*>> cases{{"./musl", "musl"},
                                                         {"./script", "musl"},
                                                         {"/lib/ld-musl-$(uname -m).so.1 ./musl", "musl"},
                                                         {"sanitized", "sanitizer"},
                                                         {"own_malloc", "own-malloc"},
                                                         {"own_api", "own-api"},
                                                         {"static", "static"},
                                                         {"env -i /bin/echo hello", "environment-cleared"},
                                                         {"$LOADER $P/own_api", "own-api"}};
  if (run("uname -m").out == "x86_64\n") {
    run("echo 'int puts(const char*); void exit(int); void _start(void) { puts(\"hello\"); exit(0); }' | "
        "cc -m32 -mstackrealign -fno-builtin -nostdlib -xc - -xnone /lib32/libc.so.6 -o i386");
    cases.emplace_back("./i386", "32-bit");
  }
  for (const auto& each : cases) {
    const std::string child = each.first, reason = each.second;
    const std::string command = cat(" sh -c 'ASAN_OPTIONS=detect_leaks=0 ", child, " && :'");
    const Outcome plain = run("allocswap -b mimalloc", command);
    CHECK(plain.out + plain.err == "hello\n");
    CHECK_HAS(run("allocswap --stats --export-json s -b tcmalloc", command).err, "Left out: '");
    const Json left_out = json_file("s")["left_out"];
    CHECK_MESSAGE((left_out.size() == 1 && left_out[0]["reason"] == reason && left_out[0]["runs"] == 1),
                  child, left_out);
  }
  run("allocswap profile -o p sh -c './musl; ./musl; own_api'");
  CHECK_HAS(run("allocswap report p").out, "Left out 2 times");
  CHECK(run("allocswap report p --format json").json()["left_out"].size() == 1);
}

TEST_CASE("children: one that is left out gets the user's variables, and a script's own") {
  require_programs({"musl-gcc"});
  run("echo 'int puts(const char*); int main(int c, char** v, char** e) { while (*e) puts(*e++); }' | "
      "musl-gcc -xc - -o variables");
  const std::string ours = " | grep -E '^(LD_|MALLOC|ALLOCSWAP)' | sort";
  const std::string user = "MALLOC_CONF=narenas:3 LD_PRELOAD=/no/such.so ";
  CHECK(run(user, "allocswap -b jemalloc+thp+trim env ./variables", ours).out ==
        run(user, "./variables", ours).out);
  CHECK(run("allocswap -b jemalloc+thp sh -c 'MALLOC_CONF=mine LD_PRELOAD=a:$LD_PRELOAD:b ./variables'", ours)
            .out == "LD_PRELOAD=a:b\nMALLOC_CONF=mine\n");
  CHECK(run("allocswap --stats sh -c 'LD_PRELOAD=$LD_PRELOAD:b ./variables'", ours).out == "LD_PRELOAD=b\n");
  CHECK(run("eval \"$(allocswap env -b mimalloc)\"; env ./variables", ours).out.empty());
}

TEST_CASE("children: one that cannot read our files, or has an old glibc, prints no error") {
  run("cp $P/libbump.so .");
  const Outcome lost = run("allocswap -b ./libbump.so sh -c 'rm libbump.so; /bin/echo hello'");
  CHECK(lost.out + lost.err == "hello\n");
  run("sed s/__rseq_offset/__rseq_absent/ $LOADER >loader; chmod +x loader; "
      "echo 'int main(void) {}' | cc -xc - -Wl,--dynamic-linker=$PWD/loader -o old");
  check_refusal("allocswap --strict -b mimalloc ./old", {"older than 2.35"});
}

TEST_CASE("children: an allocator's own API is seen in a program that exports nothing, and in a library") {
  run("echo 'void* mallocx(long, int); void free(void*); int use(void) { free(mallocx(9, 0)); return 0; }' "
      ">use.c; "
      "echo 'int use(void); int main(void) { return use(); }' >main.c; cc -shared -fPIC use.c -o libuse.so; "
      "cc -no-pie main.c use.c -l:libjemalloc.so.2 -o fixed; "
      "cc main.c -L. -luse -Wl,-rpath,'$ORIGIN',--no-as-needed -l:libjemalloc.so.2 -o by_library");
  for (const char* program : {"./fixed", "./by_library"}) {
    check_refusal(cat("allocswap --strict -b mimalloc ", program), {"own API"});
    run("allocswap -b mimalloc env ", program);
  }
}

TEST_CASE("children: one that cannot be checked, or a shell that cannot reach us, runs as it does alone") {
  build_musl_child();
  require_programs({"python3"});
  run("cp $P/libbump.so .");
  CHECK(
      run("allocswap -b ./libbump.so python3 -c 'import os; os.remove(\"libbump.so\"); os.system(\"true\")'")
          .err.empty());
  CHECK(run("cp $P/libbump.so .; printf '#!/bin/sh\necho word' >word; chmod +x word\n"
            "allocswap -b ./libbump.so python3 -c 'import ctypes, os; os.remove(\"libbump.so\"); "
            "ctypes.CDLL(None).wordexp(b\"$(./word)\", ctypes.create_string_buffer(64), 16)'")
            .err.empty());
  CHECK(run("ulimit -n 64; allocswap -b mimalloc python3 -c 'import os\ntry:\n  while True: os.dup(0)\n"
            "except OSError: os.execv(\"./musl\", [\"musl\"])'")
            .out == "hello\n");
}

TEST_CASE("children: --no-children looks through env") {
  run("printf '#!/usr/bin/env bash\ngrep -c mimalloc /proc/$$/maps && probe owner' >tool; chmod +x tool");
  CHECK_HAS(run("allocswap -b mimalloc --no-children ./tool").out, "glibc");
}

TEST_CASE("children: one with its own operator new keeps it") {
  run("ln -s $P/own_new .");
  for (const std::string& backend : kBackends) run("allocswap -b ", backend, " starter execv own_new");
}

TEST_CASE("children: compare names why the busy child was left out") {
  const Outcome outcome = shell("allocswap compare -r 2 -b mimalloc -- sh -c 'own_malloc; :'");
  CHECK_HAS(outcome.out, "its own malloc");
  CHECK_LACKS(outcome.out, "cleared the environment");
}

TEST_CASE("only: just the matching programs are swapped") {
  run("cp $P/probe first; cp $P/probe second; ln -s second link; printf '#!/usr/bin/env bash\necho $(cat "
      "/proc/$$/maps | grep -c mimalloc) | grep -vx 0' >tool; chmod +x tool");
  const auto owners = [](const std::string& options) {
    return join(split(run("allocswap -b mimalloc ", options,
                          " sh -c './first owner; ./second owner; env ./link owner'")
                          .out,
                      "\n"),
                " ");
  };
  CHECK(owners("--only first") == "mimalloc glibc glibc");
  CHECK(owners("--only 'sec*'") == "glibc mimalloc mimalloc");
  CHECK(owners("--only link --only \"$PWD/f*\"") == "mimalloc glibc mimalloc");
  CHECK(owners("--only ./first") == "mimalloc glibc glibc");
  CHECK(owners("--only sh") == "glibc glibc glibc");
  CHECK(run("allocswap -b mimalloc --only first ./first owner").out == "mimalloc\n");
  CHECK(run("allocswap -b mimalloc --only second ./first owner").out == "glibc\n");
  run("allocswap -b mimalloc --only tool ./tool && allocswap -b mimalloc --only tool sh -c './tool; exit "
      "$?'");
  CHECK(shell("allocswap -b mimalloc --only other ./tool").code == 1);
  CHECK(run("allocswap -b mimalloc --only first allocswap -b jemalloc ./first owner").out == "jemalloc\n");
  CHECK_HAS(run("allocswap -b mimalloc --only first static").err, "--only cannot see");
  check_refusal("allocswap --only '' true", {"--only", "pattern"});
}

TEST_CASE("only: settings reach the matches alone, and the user's come back") {
  for (const std::string backend : {"glibc", "tcmalloc", "jemalloc"}) {
    const auto faults = [&](const char* pattern) {
      return run("allocswap -b ", backend, "+keep --only ", pattern, " sh -c 'probe reuse; :'").number();
    };
    CHECK_MESSAGE(5 * faults("probe") < faults("sh"), backend);
  }
  CHECK(run("MALLOC_CONF=narenas:3 allocswap -b jemalloc+thp --only printenv sh -c 'printenv MALLOC_CONF'")
            .out == "narenas:3\n");
}

TEST_CASE("only: a profile covers the matches, and lists only those of them that were left out") {
  build_musl_child();
  run("ln -s $P/model .; allocswap --export-json s -b jemalloc --only model --only 'own_m*' --only starter "
      "sh -c './musl; own_malloc; model 1 100; starter system musl; :'");
  CHECK(served_in("s") == Json{{"model", "jemalloc"}, {"starter", "jemalloc"}});
  CHECK(json_file("s")["left_out"].size() == 1);
  CHECK(json_file("s")["left_out"][0]["reason"] == "own-malloc");
  run("allocswap -b tcmalloc allocswap --export-json s --only model sh -c 'probe owner | grep tcmalloc && "
      "model 1 100'");
  CHECK(served_in("s") == Json{{"model", "tcmalloc"}});
  CHECK_HAS(run("allocswap profile -o p --only nothing true").err, "No program matched --only nothing");
}

}  // namespace allocswap::testing
