// +prefault. What it gains is measured in bench/.
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "launcher/system/huge_page_mode.h"
#include "launcher/system/process_tree.h"
#include "shim/loader/settings.h"
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

struct Help {
  double huge_pages, peak_mebibytes;
};

Help help_for(const std::string& spec, const char* scenario) {
  const Json figures = run("allocswap -b ", spec, " grower ", scenario).json();
  return {figures[0], figures[1]};
}

void require_prefault() {
  if (!offers_huge_pages(kernel_huge_page_mode())) skip("this kernel offers no huge pages");
  if (kernel_can_prefault()) return;
  CHECK_HAS(run("allocswap -b mimalloc+prefault true").err, "+prefault is left out");
  skip("this kernel cannot do +prefault");
}

// Its main thread sleeps, and another spins under this name.
ProcessStatus start_with_busy_thread(const char* name) {
  const pid_t child = fork();
  if (child == 0) {
    std::thread([&] {
      pthread_setname_np(pthread_self(), name);
      mkdir("named", 0700);
      for (;;) sched_yield();
    }).join();
  }
  while (rmdir("named") != 0) usleep(1000);
  while (read_process_status(child).value_or(ProcessStatus{}).state == 'R') usleep(1000);
  return {.pid = child, .threads = 2};
}

}  // namespace

TEST_CASE("prefault: the helper takes most faults of a large heap, for little more memory") {
  require_prefault();
  for (const std::string backend : {"glibc", "jemalloc", "mimalloc"}) {
    CAPTURE(backend);
    const Help helped = help_for(backend + "+prefault", "large");
    CHECK(helped.huge_pages >= 40);
    CHECK(helped.peak_mebibytes <= help_for(backend + "+thp", "large").peak_mebibytes + 42);
    CHECK(help_for(backend + "+prefault", "small").huge_pages < 3);
  }
  CHECK(help_for("mimalloc+prefault", "in-child").huge_pages >= 40);
}

TEST_CASE("prefault: it works under systemd's usual filter") {
  require_prefault();
  require_filters();
  CHECK(
      run("hardened $SOURCE/tests/samples/systemd-252-calls.txt allocswap -b mimalloc+prefault grower large")
          .json()[0] > 0);
}

TEST_CASE("prefault: memory that the program leaves unused does not add up") {
  require_prefault();
  CHECK(help_for("mimalloc+prefault", "half-used").peak_mebibytes <=
        1.04 * help_for("mimalloc+thp", "half-used").peak_mebibytes + 34);
  run("allocswap -b mimalloc+prefault grower own-mapping");
}

TEST_CASE("prefault: the helper rests while the heap stands still") {
  require_prefault();
  run("allocswap -b mimalloc+prefault grower idle");
}

TEST_CASE("prefault: lockstep tells a helper that is slow to stop from the program's own threads") {
  for (const std::string name : {settings::kHelperThreadName, "worker"}) {
    CAPTURE(name);
    ProcessStatus process = start_with_busy_thread(name.c_str());
    process.state = 'T';
    CHECK(only_helper_runs(process) == (name != "worker"));
    process.state = 'Z';
    CHECK_FALSE(only_helper_runs(process));
    kill(process.pid, SIGKILL);
    waitpid(process.pid, nullptr, 0);
  }
}

TEST_CASE("prefault: programs come to no harm, in any mode") {
  require_prefault();
  for (const std::string& scenario : split(run("hazards").out, "\n")) {
    // Any second thread makes mimalloc's figures rough, and has fork wait for the allocator's locks.
    if (scenario == "heap-statistics" || scenario == "fork-in-signal-handler") continue;
    for (const char* mode :
         {"-b glibc+prefault", "-b jemalloc+prefault+trim=0.05", "profile -o p -b mimalloc+prefault"})
      run("allocswap ", mode, " hazards ", scenario);
  }
}

TEST_CASE("prefault: it brings huge pages, and says where it cannot work") {
  CHECK_HAS(run("allocswap env -b mimalloc+prefault").out, "mimalloc+thp+prefault");
  for (const char* spec : {"glibc+nothp+prefault", "glibc+prefault+nothp"})
    check_refusal(cat("allocswap -b ", spec, " true"), {"leave out +nothp"});
  const Outcome outcome = run("allocswap -b tcmalloc+prefault probe owner");
  CHECK(outcome.out == "tcmalloc\n");
  CHECK_HAS(outcome.err, "needs glibc, jemalloc or mimalloc");
}

}  // namespace allocswap::testing
