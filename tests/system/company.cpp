// Other preloads, auditors and the libraries that a backend brings.
#include "tests/harness.h"

namespace allocswap::testing {

TEST_CASE("company: libfaketime works on every backend, from either side") {
  require_programs({"faketime"});
  for (const std::string& backend : kBackends) {
    for (const char* mode : {"", "--stats", "profile -o p"}) {
      const std::string launcher = cat("allocswap ", mode, " --strict -b ", backend);
      CHECK(run("timeout -s KILL 20 faketime 2001-02-03 ", launcher, " date +%Y").out == "2001\n");
      CHECK(run("timeout -s KILL 20 ", launcher, " faketime 2001-02-03 date +%Y").out == "2001\n");
    }
  }
}

TEST_CASE("company: a wrapper around glibc's malloc is not sent back to itself") {
  run("echo '#include <dlfcn.h>\nextern \"C\" void free(void* block) {"
      "((void (*)(void*))dlsym(RTLD_NEXT, \"free\"))(block); }' | c++ -xc++ -shared -fPIC - -o libwrap.so");
  for (const char* preload : {"./libwrap.so", "'libc_malloc_debug.so.0' MALLOC_CHECK_=3"}) {
    for (const char* options : {"--stats", "-b glibc+trim", "profile -o p", "-b jemalloc"})
      run("LD_PRELOAD=", preload, " allocswap ", options, " hazards plugins");
  }
}

TEST_CASE("company: a preloaded sanitizer keeps its place") {
  const std::string sanitizer = "ASAN_OPTIONS=detect_leaks=0 LD_PRELOAD=$(c++ -print-file-name=libasan.so)";
  CHECK_HAS(run(sanitizer, " allocswap -b mimalloc true").err, "sanitizer");
  run("allocswap -b jemalloc sh -c '", sanitizer, ":$LD_PRELOAD api_prober' | grep -Fx '[0, 0]'");
}

TEST_CASE("company: an auditor leaves jemalloc no room, unless it is given some") {
  run("echo 'extern \"C\" unsigned la_version(unsigned version) { return version; }' | "
      "c++ -xc++ -shared -fPIC - -o libaudit.so");
  const Outcome left = run("LD_AUDIT=./libaudit.so allocswap -b jemalloc probe owner");
  CHECK(left.out == "glibc\n");
  CHECK_HAS(left.err, "optional_static_tls=8192");
  CHECK(run("allocswap -b jemalloc env LD_AUDIT=./libaudit.so probe owner").out == "glibc\n");
  CHECK(run("LD_AUDIT=./libaudit.so GLIBC_TUNABLES=glibc.rtld.optional_static_tls=8192 "
            "allocswap --strict -b jemalloc probe owner")
            .out == "jemalloc\n");
  run("LD_AUDIT=./libaudit.so allocswap --strict -b mimalloc libc_lookups libc-handle");
}

TEST_CASE("company: a program's own libstdc++ is not displaced by the backend's") {
  // A runtime that is newer than the system's in one way, and lacks all else.
  run("mkdir -p app/bin app/lib fine/bin fine/lib; cd app; echo 'GLIBCXX_3.4.99 { global: *; };' >map; "
      "echo 'int newer(void) { return 7; }' | cc -xc -shared -fPIC - -o lib/libstdc++.so.6 "
      "-Wl,-soname,libstdc++.so.6,--version-script=map; "
      "echo 'int newer(void); void* plugin_entry(void) { newer(); return 0; }' | "
      "cc -xc -shared -fPIC - -xnone lib/libstdc++.so.6 -Wl,-rpath,'$ORIGIN' -o lib/plugin.so; cp "
      "$P/plugin_host bin");
  for (const std::string before : {"", "LD_LIBRARY_PATH=app/lib "}) {
    const std::string command = " app/bin/plugin_host app/lib/plugin.so";
    CHECK(shell(cat(before, "LD_PRELOAD=libjemalloc.so.2", command)).code != 0);
    CHECK_HAS(run(before, "allocswap -b jemalloc", command).err, "ships a libstdc++");
    CHECK_HAS(run("allocswap --stats -b tcmalloc env ", before, command).err, "ships a libstdc++");
    run(before, "allocswap --strict -b mimalloc", command);
  }
  run("cp $P/plugin_host fine/bin; cp -L $(c++ -print-file-name=libstdc++.so.6) fine/lib");
  for (const char* before : {"", "LD_LIBRARY_PATH=fine/lib "})
    run(before, "allocswap --strict -b tcmalloc fine/bin/plugin_host $P/libplugin_a.so");
}

TEST_CASE("company: ldd lists a program's own libraries") {
  CHECK(run("allocswap -b mimalloc ldd /bin/true | sed 's/ (0x.*//'").out ==
        run("ldd /bin/true | sed 's/ (0x.*//'").out);
}

}  // namespace allocswap::testing
