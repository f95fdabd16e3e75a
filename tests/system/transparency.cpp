#include "profiler/recording/layout.h"
#include "tests/harness.h"

namespace allocswap::testing {

const Strings kParents{"allocswap --stats ", "allocswap profile -o p "};

TEST_CASE("transparency: status, signals and descriptors are the program's") {
  for (const std::string& parent : kParents) {
    CHECK(shell(parent + "sh -c 'exit 42'").code == 42);
    CHECK(run("perl -e 'system @ARGV; print $? & 127' ", parent, "sh -c 'kill -SEGV $$'").out == "11");
    const std::string state = "grep -E 'Sig(Blk|Ign)' /proc/self/status";
    const std::string ignoring = "env --ignore-signal=USR2,CHLD,INT --block-signal=USR1 ";
    CHECK(run(ignoring, parent, state).out == run(ignoring, state).out);
    CHECK(run(parent, "ls /proc/self/fd 7</dev/null <&-").out == run("ls /proc/self/fd 7</dev/null <&-").out);
    CHECK(run("echo in | ", parent, "cat").out == "in\n");
    // The reader sees the end of the pipe while the program still runs.
    run(parent, "sh -c 'exec >&-; until test -e seen; do sleep 0.05; done' | { cat; touch seen; }; rm seen");
  }
}

TEST_CASE("transparency: a signal arrives once, whether sent to us or to the group") {
  for (const std::string& parent : kParents) {
    for (const char* target : {"$!", "-$!"}) {
      CHECK(shell(cat("rm -f ready; setsid ", parent, "probe signals & await 'test -s ready'; kill -USR1 -- ",
                      target, "; wait $!"))
                .code == 1);
    }
  }
}

TEST_CASE("transparency: a program in a group of its own gets a signal once, however that was sent") {
  for (const char* targets : {"$!", "-$!", "$(pgrep -P $!) $!"}) {
    CHECK(shell(cat("rm -f ready; setsid allocswap --stats perl -e 'setpgrp; exec @ARGV' probe signals &\n"
                    "await 'test -s ready'; kill -USR1 -- ",
                    targets, "; wait $!"))
              .code == 1);
  }
}

TEST_CASE("transparency: Ctrl-Z, fg and Ctrl-C work in a terminal") {
  require_programs({"tmux"});
  const Outcome outcome = run(R"sh(
    t() { tmux -S "$PWD/tmux" "$@"; }; trap 't kill-server' EXIT
    shows() { await "t capture-pane -p -S -100 | grep -q '$1'"; }
    t -f /dev/null new-session -d 'bash --norc'
    t send-keys 'allocswap --stats sh -c "echo up\$((1+1)); read x; echo got \$x; sleep 60"' Enter
    shows up2 && t send-keys C-z && shows Stopped && t send-keys fg Enter && shows '^allocswap --stats' && t send-keys word Enter &&
      shows 'got word' && t send-keys C-c && shows Next: && t send-keys 'echo status $?' Enter && shows 'status 130'
    t capture-pane -p -S -100)sh");
  CHECK_HAS(outcome.out, "status 130");
}

TEST_CASE("transparency: a program that makes a group of its own keeps the terminal and Ctrl-C") {
  require_programs({"tmux"});
  run(R"sh(
    t() { tmux -S "$PWD/tmux" "$@"; }; trap 't kill-server' EXIT
    shows() { await "t capture-pane -p -S -100 | grep -q '$1'"; }
    t -f /dev/null new-session -d 'bash --norc'
    for rest in '' '| cat'; do
      reads=${rest:+:}
      t send-keys "clear; allocswap --stats timeout 100 sh -c 'echo up\$((1+1)); $reads read x; echo got\$x.; sleep 100' $rest" Enter
      shows up2 && t send-keys Enter && shows got\\.$ && t send-keys C-c && shows Next: || exit
      t send-keys 'clear; echo back$((1+1))' Enter && shows back2 && t clear-history || exit
    done)sh");
}

TEST_CASE("transparency: allocswap goes on when the program alone is continued or killed") {
  for (const auto& [signal, status] : {std::pair{"CONT", 7}, std::pair{"KILL", 137}}) {
    CHECK(
        shell(
            cat("rm -f pid; set -m; allocswap --stats sh -c 'echo $$ >pid; kill -TSTP $$; exit 7' & set +m; ",
                "trap 'kill -KILL $!' EXIT; await \"grep -q '^State:.T' /proc/$!/status\"; kill -", signal,
                " $(cat pid); await \"! test -d /proc/$!\" || exit; trap - EXIT; wait $!"))
            .code == status);
  }
}

TEST_CASE("transparency: a child that allocswap inherits is neither awaited nor measured") {
  run("timeout 10 bash -c 'allocswap --stats --wait true 2> >(cat >log)'");
  const Json counts =
      run("bash -c 'perl -e \"1 while (times)[0] < 0.3\" & ",
          "exec allocswap --export-json - perl -e \"select undef, undef, undef, 0.1 while kill 0, $!\"'")
          .json();
  CHECK(counts["resources"]["user_seconds"] < 0.2);
}

TEST_CASE("transparency: a daemon runs on, and --wait waits for it") {
  const auto daemon = [](const char* may_go_on) {
    return cat("sh -c 'rm -f up; (: >up; until ", may_go_on,
               "; do sleep 0.02; done; model 1 1000 >done) >/dev/null 2>&1 &\n"
               "until test -e up; do sleep 0.02; done'");
  };
  CHECK_HAS(run("allocswap --stats ", daemon("test -e go"), " && touch go && await 'test -s done'").err,
            "outlived the command");
  CHECK(run("allocswap --wait --export-json - ", daemon("! kill -0 $$"))
            .json()["allocations_by_function"]["valloc"]["calls"] > 10);
}

TEST_CASE("transparency: our own faults cost the program nothing") {
  CHECK(run("allocswap profile -o p sh -c 'touch up; while kill -0 $PPID; do sleep 0.02; done; model 1 1000 "
            ">done' & await 'test -e up'; "
            "kill -9 $!; await 'test -s done'; ls -I p")
            .out == "done\nup\n");
  run("TMPDIR=/nonexistent HOME=/nonexistent allocswap profile -o p true");
  CHECK(run("stat -c %a p").out == "600\n");
  const Outcome full = shell("allocswap profile -o /dev/full sh -c 'echo ran; exit 3'");
  CHECK(full.code == 3);
  CHECK(full.out == "ran\n");
  CHECK_HAS(full.err, "No space left");
  CHECK(run("ulimit -f 1; allocswap --stats echo ran").out == "ran\n");
  run("echo old >kept.html");
  check_refusal("ulimit -f 2; allocswap report p -o kept.html", {"unchanged"});
  CHECK(run("cat kept.html; ls -A | grep -c tmp || true").out == "old\n0\n");
  // A recording too small for every process says what it missed.
  CHECK_HAS(run("ulimit -f ", 2 * recording::kFirstChunk / 1024 + 32,
                "; allocswap --stats sh -c 'for i in $(seq 30); do /bin/true; done'")
                .err,
            "ran out of room");
}

}  // namespace allocswap::testing
