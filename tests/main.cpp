// Runs each test in a process, a scratch folder and an environment of its own, several at a time.
// Arguments are doctest's. TEST_JOBS sets how many run at once.
#define DOCTEST_CONFIG_IMPLEMENT
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <filesystem>
#include <iostream>
#include <map>
#include <thread>

#include <doctest/doctest.h>

#include "launcher/system/spawn.h"
#include "processor/processor.h"
#include "support/clock.h"
#include "support/error.h"
#include "support/file.h"

namespace allocswap::testing {
namespace {

constexpr int kSkipped = 77;
Strings test_names;
bool has_failed_check = false;

class Listener : public doctest::IReporter {
 public:
  explicit Listener(const doctest::ContextOptions& /*options*/) {}

  void report_query(const doctest::QueryData& query) override {
    for (unsigned index = 0; index < query.num_data; ++index)
      test_names.emplace_back(query.data[index]->m_name);
  }
  void log_assert(const doctest::AssertData& assertion) override { has_failed_check |= assertion.m_failed; }

  void test_run_start() override {}
  void test_run_end(const doctest::TestRunStats& /*stats*/) override {}
  void test_case_start(const doctest::TestCaseData& /*test*/) override {}
  void test_case_reenter(const doctest::TestCaseData& /*test*/) override {}
  void test_case_end(const doctest::CurrentTestCaseStats& /*stats*/) override {}
  void test_case_exception(const doctest::TestCaseException& /*exception*/) override {}
  void subcase_start(const doctest::SubcaseSignature& /*subcase*/) override {}
  void subcase_end() override {}
  void log_message(const doctest::MessageData& /*message*/) override {}
  void test_case_skipped(const doctest::TestCaseData& /*test*/) override {}
};

REGISTER_LISTENER("listener", 1, Listener);

// Nothing of the user's locale, proxies or allocator settings may reach a test.
void enter(const std::string& folder) {
  std::map<std::string, std::string> variables{{"SOURCE", SOURCE_DIR},
                                               {"BUILD", BUILD_DIR},
                                               {"P", BUILD_DIR "/tests/programs"},
                                               {"LOADER", std::string(processor::kUsualLoader)},
                                               {"HOME", folder},
                                               {"XDG_CACHE_HOME", folder + "/cache"},
                                               {"LC_ALL", "C.UTF-8"}};
  for (const char* name :
       {"PATH", "TMPDIR", "FUZZ_ROUNDS", "TEST_EMULATED", "ASAN_OPTIONS", "UBSAN_OPTIONS"}) {
    if (const char* value = std::getenv(name)) variables[name] = value;
  }
  variables["PATH"].insert(0, BUILD_DIR ":" BUILD_DIR "/tests/programs:");
  clearenv();
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  for (int number = 1; number < SIGRTMIN; ++number) std::signal(number, SIG_DFL);
  umask(022);
  chmod(folder.c_str(), 0755);
  std::filesystem::current_path(folder);
}

struct RunningTest {
  std::string name, folder;
  Descriptor output;
  double started = now();
};

int run_tests(int argc, char** argv) {
  std::vector<const char*> listing(argv, argv + argc);
  listing.insert(listing.end(), {"--list-test-cases", "--out=/dev/null"});
  doctest::Context(static_cast<int>(listing.size()), listing.data()).run();
  const char* jobs = std::getenv("TEST_JOBS");
  // Many tests spend their time waiting.
  const size_t most_running =
      jobs != nullptr ? std::stoul(jobs) : std::min(std::thread::hardware_concurrency() + 1, 8U);
  std::map<pid_t, RunningTest> running;
  std::map<int, int> counts;
  for (size_t started = 0; started < test_names.size() || !running.empty();) {
    if (started < test_names.size() && running.size() < most_running) {
      RunningTest test{test_names[started++],
                       std::filesystem::temp_directory_path() / "allocswap-test-XXXXXX",
                       Descriptor(memfd_create("output", MFD_CLOEXEC))};
      if (mkdtemp(test.folder.data()) == nullptr) fail_with_errno("cannot make a scratch folder");
      const pid_t child = start_child([&] {
        dup2(test.output.get(), STDOUT_FILENO);
        dup2(test.output.get(), STDERR_FILENO);
        close_range(3, ~0U, 0);
        enter(test.folder);
        doctest::Context context(argc, argv);
        for (const char* option : {"first", "last"}) context.setOption(option, static_cast<int>(started));
        context.setOption("minimal", true);
        std::exit(context.run());
      });
      running.emplace(child, std::move(test));
      continue;
    }
    int status = 0;
    const auto ended = running.extract(wait(&status));
    const RunningTest& test = ended.mapped();
    const int code = status == 0 || exit_code_of(status) == kSkipped ? exit_code_of(status) : 1;
    ++counts[code];
    lseek(test.output.get(), 0, SEEK_SET);
    if (code != 0) std::cout << (code == kSkipped ? "SKIPPED: " : "FAILED: ") << test.name << "\n";
    // There, a whole run takes long enough to need a sign of life.
    if (code == 0 && std::getenv("TEST_EMULATED") != nullptr)
      std::cout << "Passed in " << std::lround(now() - test.started) << " s: " << test.name << "\n";
    std::cout << read_all(test.output.get()).value_or("") << std::flush;
    std::error_code ignored;
    std::filesystem::remove_all(test.folder, ignored);
  }
  if (counts[kSkipped] > 0) std::cout << counts[kSkipped] << " skipped\n";
  std::cout << counts[0] << " passed, " << counts[1] << " failed\n";
  return counts[1] > 0 || test_names.empty() ? 1 : 0;
}

}  // namespace

[[noreturn]] void skip(const std::string& reason) {
  std::cout << "  " << reason << std::endl;
  _exit(has_failed_check ? 1 : kSkipped);
}

}  // namespace allocswap::testing

int main(int argc, char** argv) { return allocswap::testing::run_tests(argc, argv); }
