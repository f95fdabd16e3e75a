// Filters on system calls, privileges and locked memory bind our code as they do the program's.
#include <sys/syscall.h>

#include <csignal>

#include "kernel/call_filter.h"
#include "support/output_file.h"
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

constexpr const char* kAsService = "hardened $SOURCE/tests/samples/systemd-252-calls.txt ";
const Strings kSpecsWithThreads{"glibc+trim=0.01", "tcmalloc+trim=0.01", "jemalloc+background_thread=true",
                                "jemalloc+background_thread=true+trim=0.01"};

}  // namespace

TEST_CASE("sandboxes: every mode runs under systemd's usual filters") {
  require_filters();
  for (const std::string& backend : kBackends) {
    for (const char* mode : {"", "--stats", "profile -o p"}) {
      for (const char* modifier : {"", "+trim=0.01+prefault"})
        CHECK(run(kAsService, "allocswap ", mode, " -b ", backend, modifier, " sh -c 'probe owner'").out ==
              backend + "\n");
    }
  }
  run(kAsService, "allocswap profile -o p odd_frames all");
  run(kAsService, "allocswap -b jemalloc libc_lookups deepbind");
}

TEST_CASE("sandboxes: the lists of our calls are whole") {
  require_filters();
  Strings calls{
      "execve exit_group arch_prctl set_tid_address fstat statx write wait4 vfork clock_nanosleep getcpu "
      "rt_sigreturn alarm setitimer geteuid getegid getdents64"};
  for (const auto list : {calls_of_recorder(), calls_of_threads(), calls_of_new_program()}) {
    for (const SystemCall& call : list) calls.push_back(cat(call.number));
  }
  OutputFile("calls").write(join(calls, " "));
  for (const char* spec :
       {"glibc+prefault", "tcmalloc+thp+trim=0.01", "jemalloc+background_thread=true", "mimalloc"}) {
    CHECK(run("allocswap --export-json s -b ", spec, " hardened calls sh -c 'probe owner; :'").out ==
          split(spec, "+")[0] + "\n");
    run("allocswap profile -o p -b ", spec,
        " hardened calls sh -c 'odd_frames all; hazards thread-lifetimes'");
  }
}

TEST_CASE("sandboxes: a program's own filter never kills it for a call of ours") {
  require_filters();
  for (const char* scenario : {"little-by-prctl", "little-by-seccomp", "little-by-handle", "no-mremap"}) {
    for (const char* launcher : {"", "allocswap -b jemalloc", "allocswap -b mimalloc+prefault",
                                 "allocswap --stats -b tcmalloc+trim=0.01", "allocswap profile -o p",
                                 "allocswap profile --exact -o p -b jemalloc"})
      CHECK(run(launcher, " confined ", scenario, " /bin/echo ran").out == "ran\n");
    const Json report = run("allocswap report p --format json").json();
    CHECK(report["left_out"] == Json{{{"program", "/bin/echo"}, {"reason", "sandbox"}, {"runs", 1}}});
    CHECK(report["totals"]["allocations"] >= 20'000);
    CHECK_HAS(run("allocswap report p").out, "seccomp filter");
  }
  CHECK_HAS(run("allocswap profile -o p confined failing-mremap").err, "seccomp filter");
  CHECK(run("allocswap -b glibc+thp confined little-by-seccomp /bin/echo ran").out == "ran\n");
  for (const char* options : {"-b glibc+trim", "--stats", "profile -o p"})
    run("allocswap ", options, " confined strict");
}

TEST_CASE("sandboxes: a filter that lets our calls through, or only fails one, changes nothing") {
  require_filters();
  for (const char* scenario : {"no-reboot", "failing-access"}) {
    CHECK(run("allocswap profile -o p -b mimalloc confined ", scenario, " $P/probe owner").out ==
          "mimalloc\n");
    CHECK_LACKS(run("allocswap report p").out, "seccomp");
    CHECK(run("allocswap -b mimalloc confined ", scenario, " $P/own_malloc").out == "hello\n");
  }
}

TEST_CASE("sandboxes: one thread's filter does not decide for the others") {
  require_filters();
  CHECK(run("allocswap -b mimalloc confined other-thread $P/probe owner").out == "mimalloc\n");
}

TEST_CASE("sandboxes: a library may call the kernel while the loader binds it") {
  run("echo 'long syscall(long, ...); int prctl(int, ...); static int seven(void) { return 7; }\n"
      "static void* choose(void) { return syscall(",
      SYS_getpid,
      ") > 0 && prctl(3) == 1 ? seven : 0; }\n"
      "static int chosen(void) __attribute__((ifunc(\"choose\"))); int use(void) { return chosen(); }' |\n"
      "cc -xc -shared -fPIC -fno-plt -Wl,-z,now - -o libearly.so\n"
      "echo 'int use(void); int main(void) { return use() != 7; }' | cc -xc - -xnone ./libearly.so -o early "
      "&& ./early");
  require_fast_unwinder();
  for (const char* options : {"-b jemalloc", "-b glibc+thp", "--stats"})
    run("allocswap ", options, " ./early");
}

TEST_CASE("threads: ours have no more privilege than the program, and go on working") {
  require_filters();
  Strings ways{"filter", "no-new-privileges"};
  if (geteuid() == 0) ways.insert(ways.end(), {"capset", "bounding-set", "setresuid", "humble-thread"});
  for (const std::string& spec : kSpecsWithThreads) {
    for (const std::string& way : ways)
      CHECK_MESSAGE(run("allocswap -b ", spec, " confined ", way).number() > 1, spec, " ", way);
  }
  if (geteuid() == 0) run("allocswap -b glibc+trim confined unseen-setresuid");
}

TEST_CASE("threads: a signal handler may change the user") {
  for (const std::string& spec : kSpecsWithThreads)
    run("timeout -s KILL 20 allocswap -b ", spec, " confined setuid-in-handler");
}

TEST_CASE("threads: ours never change how the process ends") {
  for (const std::string& spec : kSpecsWithThreads) {
    for (const char* way : {"end-with-worker", "end-of-thread"})
      CHECK_MESSAGE(shell(cat("timeout -s KILL 20 allocswap -b ", spec, " confined ", way)).code == 7, spec,
                    way);
  }
  require_filters();
  for (const std::string& spec : kSpecsWithThreads)
    CHECK(shell(cat("timeout -s KILL 20 allocswap -b ", spec, " confined end-by-filter")).code ==
          128 + SIGSYS);
}

TEST_CASE("threads: a daemon has them too, and a namespace can be entered") {
  for (const std::string& spec : kSpecsWithThreads)
    CHECK_MESSAGE(run("allocswap -b ", spec, " confined daemon | cat").number() > 1, spec);
  CHECK(run("allocswap -b jemalloc confined daemon | cat").number() == 1);
  if (shell("unshare --user true").code != 0) skip("user namespaces are not allowed here");
  for (const std::string& spec : kSpecsWithThreads)
    CHECK(run("allocswap -b ", spec, " unshare --user --pid --fork true").err.empty());
}

TEST_CASE("locked memory: a program that just fits its limit fits it while recorded") {
  const std::string limited =
      cat("prlimit --memlock=", 8 << 20, geteuid() == 0 ? " setpriv --bounding-set -ipc_lock " : " ");
  const long room = 8192 - std::lround(run("confined lock-late").number());
  if (room < 1024 || shell(cat(limited, "confined lock-late ", room + 200)).code != ENOMEM)
    skip("there is no limit of 8 MiB on locked memory here");
  for (const char* launcher : {"", "allocswap --stats ", "allocswap profile -o p "}) {
    run(limited, launcher, "confined lock-late ", room - 200);
    CHECK(shell(cat(limited, launcher, "confined lock-late ", room + 200)).code == ENOMEM);
  }
  run(limited, "allocswap -b glibc+trim confined lock-late ", room - 700);
}

}  // namespace allocswap::testing
