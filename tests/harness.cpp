#include "tests/harness.h"

#include "launcher/system/environment.h"
#include "launcher/system/search.h"
#include "launcher/system/spawn.h"
#include "processor/processor.h"
#include "profiler/format/gzip.h"
#include "support/file.h"

namespace allocswap::testing {
namespace {

constexpr const char* kPrelude = R"sh(
await() { for _ in $(seq 1200); do eval "$1" && return; sleep 0.05; done; echo "timed out: $1" >&2; return 1; }
await_asleep() { await "grep -q '^State:.S' /proc/$1/status"; }
start_patient() {
  trap 'kill -9 $(jobs -p) 2>/dev/null' EXIT
  rm -f stop said; "$@" >said & patient=$!; await 'grep -qs ready said'
}
stop_patient() { touch stop; wait $patient && grep -qx well said; }
exec >.stdout 2>.stderr </dev/null
)sh";

}  // namespace

Outcome shell(const std::string& line) {
  const Command command{find_program("timeout"),
                        {"timeout", "-k", "5", "180", "bash", "-c", kPrelude + line},
                        Environment::inherited().entries()};
  const int status = wait_for(start_child([&] { execute(command); }));
  return {exit_code_of(status), read_file(".stdout").value_or(""), read_file(".stderr").value_or("")};
}

void check_has(const std::string& text, const std::string& part, bool wanted, const char* file, int line) {
  const bool found = contains(join(split(text, " \n"), " "), join(split(part, " \n"), " "));
  CHECK_MESSAGE(found == wanted, base_name(file), ":", line, ": '", part, "' in:\n", text.substr(0, 3000));
}

void check_refusal(const std::string& line, const Strings& parts, int code) {
  INFO(line);
  const Outcome outcome = shell(line);
  CHECK_MESSAGE(outcome.code == code, outcome.err);
  for (const std::string& part : parts) CHECK_HAS(outcome.err, part);
}

void require_programs(const Strings& names) {
  for (const std::string& name : names) {
    if (!try_find_program(name)) skip(cat(name, " is not installed"));
  }
}

void require_real_speed() {
  if (std::getenv("TEST_EMULATED") != nullptr) skip("an emulated processor is too slow for the rest of this");
}

void require_census() {
  require_real_speed();
  if (access("/proc/self/pagemap", R_OK) != 0) skip("the kernel has no pagemap");
}

void require_fast_unwinder() {
  if (!processor::kHasFastUnwinder) skip("this processor has stacks from libunwind alone");
}

void require_filters() {
  if (shell("confined filter").code != 0) skip("seccomp filters do not work here");
}

bool can_trim(const std::string& backend) {
  return !contains(run("allocswap -b ", backend, "+trim true").err, "give back little");
}

Json profile_of(const std::string& arguments) {
  shell(cat("allocswap profile -o p ", arguments));
  return run("allocswap report p --format json").json();
}

Json site_of(const Json& report, const std::string& function) {
  return item_with(report["sites"], "function", function);
}

std::string gunzip(std::string_view bytes) {
  Unpacker text(bytes, [](std::string_view) {});
  return {std::istreambuf_iterator<char>(&text), {}};
}

Json json_file(const std::string& name) { return Json::parse(read_file(name).value_or("")); }

Json item_with(const Json& list, const char* field, const std::string& value) {
  const auto found =
      std::find_if(list.begin(), list.end(), [&](const Json& item) { return item.at(field) == value; });
  REQUIRE_MESSAGE(found != list.end(), "no ", std::string(field), " '", value, "' in ",
                  list.dump().substr(0, 3000));
  return *found;
}

}  // namespace allocswap::testing
