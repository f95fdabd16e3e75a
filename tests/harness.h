// Runs shell lines against the built program, each test in a scratch folder of its own.
#pragma once

#include <ostream>
#include <string>

#include <doctest/doctest.h>

#include "support/error.h"
#include "support/json.h"
#include "support/text.h"

namespace allocswap::testing {

inline const Strings kBackends{"glibc", "tcmalloc", "jemalloc", "mimalloc"};

struct Outcome {
  int code = 0;
  std::string out, err;

  [[nodiscard]] Json json() const { return Json::parse(out); }
  [[nodiscard]] double number() const { return std::stod(out); }
};

// Lines run in bash, with allocswap and the test programs on PATH. $P is the programs' folder,
// $SOURCE and $BUILD are the two trees, $LOADER is glibc's loader, and "await CONDITION" waits until that
// command succeeds, and "await_asleep PID" until that waits. "start_patient COMMAND" starts the program
// `patient` as $patient, and "stop_patient" fails unless it is well.
Outcome shell(const std::string& line);

// Ends the test, which counts as skipped unless a check has failed already.
[[noreturn]] void skip(const std::string& reason);
// Skips the test unless all are installed.
void require_programs(const Strings& names);

// Skips the rest of the test under emulation, where nothing fits in a budget of seconds, and a long
// simulation takes hours.
void require_real_speed();
// Skips the rest of the test where stacks come from libunwind alone.
void require_fast_unwinder();
// Skips the rest of the test where a program cannot install a seccomp filter.
void require_filters();

// Skips the rest of the test where a process's pages cannot be read as its own, as under emulation.
void require_census();

// Requires exit status 0.
template <typename... Parts>
Outcome run(const Parts&... parts) {
  const std::string line = cat(parts...);
  Outcome outcome = shell(line);
  REQUIRE_MESSAGE(outcome.code == 0, line, "\n", outcome.out, outcome.err);
  return outcome;
}

// The line must fail with this code, and say all of `parts` on stderr.
void check_refusal(const std::string& line, const Strings& parts, int code = kExitOwnFailure);
// False if allocswap warns that it cannot, on this kernel's pages.
bool can_trim(const std::string& backend);
// Saves a profile as "p", and gives its report.
Json profile_of(const std::string& arguments);
Json site_of(const Json& report, const std::string& function);
std::string gunzip(std::string_view bytes);
Json json_file(const std::string& name);
// The item of `list` with this value in `field`. Requires that there is one.
Json item_with(const Json& list, const char* field, const std::string& value);

}  // namespace allocswap::testing

#define CHECK_HAS(text, part) allocswap::testing::check_has(text, part, true, __FILE__, __LINE__)
#define CHECK_LACKS(text, part) allocswap::testing::check_has(text, part, false, __FILE__, __LINE__)

namespace allocswap::testing {
// Line breaks and runs of spaces count as one space, since reports are wrapped.
void check_has(const std::string& text, const std::string& part, bool wanted, const char* file, int line);
}  // namespace allocswap::testing
