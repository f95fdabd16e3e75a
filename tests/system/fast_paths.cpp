// What allocswap adds to a call, in instructions. Unlike a time, that is the same on a busy machine.
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

double instructions(const std::string& launcher, const std::string& calls) {
  // Elsewhere, stepping can keep an atomic instruction from ever succeeding.
  if (run("uname -m").out != "x86_64\n") skip("instructions are counted only on x86-64");
  return run(launcher, " instructions ", calls).number();
}

std::string bare(const std::string& backend) {
  return cat("LD_PRELOAD=$(allocswap -b ", backend, " printenv LD_PRELOAD | cut -d : -f 2)");
}

}  // namespace

TEST_CASE("fast paths: a plain swap adds no instruction to malloc, free, new or delete") {
  for (const std::string backend : {"tcmalloc", "jemalloc", "mimalloc"}) {
    for (const std::string& calls : split(run("instructions").out, "\n")) {
      const double most = instructions(bare(backend), calls);
      CHECK_MESSAGE(instructions(cat("allocswap -b ", backend), calls) <= most, backend, " ", calls);
      CHECK_MESSAGE(instructions(cat("eval \"$(allocswap env -b ", backend, ")\";"), calls) <= most, backend,
                    " ", calls);
    }
  }
}

TEST_CASE("fast paths: +direct adds no instruction to a plain swap") {
  for (const std::string& calls : split(run("instructions").out, "\n")) {
    CAPTURE(calls);
    CHECK(instructions("allocswap -b mimalloc+direct", calls) <=
          instructions("allocswap -b mimalloc", calls));
  }
}

// The limits leave a few for a distribution's hardening and frame pointers.
TEST_CASE("fast paths: counting adds few instructions") {
  for (const auto& [calls, most] : {std::pair{"malloc", 28}, {"realloc", 12}, {"new", 32}}) {
    const double added =
        instructions("allocswap --stats -b mimalloc", calls) - instructions(bare("mimalloc"), calls);
    const std::string name = calls;
    CAPTURE(name);
    CHECK(added > 0);
    CHECK(added <= most);
  }
}

}  // namespace allocswap::testing
