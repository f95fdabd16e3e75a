#define DOCTEST_CONFIG_IMPLEMENT
#include "tests/harness.h"

#include <sys/stat.h>

#include <filesystem>

#include "launcher/process/environment.h"
#include "launcher/process/spawn.h"
#include "launcher/target/search.h"
#include "support/file.h"
#include "support/output_file.h"

namespace allocswap::testing {
namespace {

constexpr const char* kPrelude = R"sh(
await() { for _ in $(seq 400); do eval "$1" && return; sleep 0.05; done; echo "timed out: $1" >&2; return 1; }
exec >.stdout 2>.stderr </dev/null
)sh";

unsigned passed = 0;
unsigned failed = 0;

// Gives each test case a scratch folder, and counts the results.
class Bookkeeper : public doctest::IReporter {
 public:
  explicit Bookkeeper(const doctest::ContextOptions& /*options*/) {}

  void test_case_start(const doctest::TestCaseData& /*test*/) override {
    folder_ = std::filesystem::temp_directory_path() / "allocswap-test-XXXXXX";
    if (mkdtemp(folder_.data()) == nullptr) std::abort();
    chmod(folder_.c_str(), 0755);
    std::filesystem::current_path(folder_);
    setenv("XDG_CACHE_HOME", cat(folder_, "/cache").c_str(), 1);
  }
  void test_case_end(const doctest::CurrentTestCaseStats& stats) override {
    ++(stats.testCaseSuccess ? passed : failed);
    std::filesystem::current_path("/");
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  void report_query(const doctest::QueryData& /*query*/) override {}
  void test_run_start() override {}
  void test_run_end(const doctest::TestRunStats& /*stats*/) override {}
  void test_case_reenter(const doctest::TestCaseData& /*test*/) override {}
  void test_case_exception(const doctest::TestCaseException& /*exception*/) override {}
  void subcase_start(const doctest::SubcaseSignature& /*subcase*/) override {}
  void subcase_end() override {}
  void log_assert(const doctest::AssertData& /*assertion*/) override {}
  void log_message(const doctest::MessageData& /*message*/) override {}
  void test_case_skipped(const doctest::TestCaseData& /*test*/) override {}

 private:
  std::string folder_;
};

REGISTER_LISTENER("bookkeeper", 1, Bookkeeper);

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

Json json_file(const std::string& name) { return Json::parse(read_file(name).value_or("")); }

Json item_with(const Json& list, const char* field, const std::string& value) {
  const auto found =
      std::find_if(list.begin(), list.end(), [&](const Json& item) { return item.at(field) == value; });
  REQUIRE_MESSAGE(found != list.end(), "no ", std::string(field), " '", value, "' in ",
                  list.dump().substr(0, 3000));
  return *found;
}

Json evaluate_in_browser(const std::string& page, const std::string& script) {
  if (!try_find_program("chromium")) {
    MESSAGE("Chromium is not installed, so the page was not opened.");
    return {};
  }
  OutputFile("driven.html")
      .write(cat(read_file(page).value_or(""),
                 "<script>document.title = 'RESULT' + encodeURIComponent(JSON.stringify((() => {", script,
                 "})()))</script>"));
  const std::string dom =
      run("chromium --headless --disable-gpu --no-first-run --disable-background-networking "
          "--disable-component-update ",
          "--user-data-dir=browser ", geteuid() == 0 ? "--no-sandbox " : "",
          "--dump-dom \"file://$PWD/driven.html\" |",
          R"sh( sed -n 's/.*<title>RESULT\([^<]*\)<.*/\1/p' | perl -pe 's/%(..)/chr hex $1/ge')sh")
          .out;
  return Json::parse(dom);
}

}  // namespace allocswap::testing

int main(int argc, char** argv) {
  using allocswap::cat;
  setenv("SOURCE", SOURCE_DIR, 1);
  setenv("BUILD", BUILD_DIR, 1);
  setenv("P", BUILD_DIR "/tests/programs", 1);
  setenv("PATH", cat(BUILD_DIR ":" BUILD_DIR "/tests/programs:", std::getenv("PATH")).c_str(), 1);
  unsetenv("DEBUGINFOD_URLS");
  const int code = doctest::Context(argc, argv).run();
  std::cout << allocswap::testing::passed << " passed, " << allocswap::testing::failed << " failed\n";
  return code;
}
