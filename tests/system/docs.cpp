#include "launcher/cli/commands.h"
#include "support/escape.h"
#include "support/file.h"
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

std::string source(const std::string& path) { return read_file(cat(SOURCE_DIR "/", path)).value_or(""); }

// Each "--word" in the text.
Strings long_options_in(const std::string& text) {
  Strings options;
  for (const std::string& word : split(text, " \n\t*,[]()|='\"`:;.{}")) {
    if (word.size() > 2 && word.starts_with("--") && word[2] != '-' && !contains(options, word))
      options.push_back(word);
  }
  return options;
}

}  // namespace

TEST_CASE("docs: --help, the man page and the completions list the same options") {
  const std::string manual = source("man/allocswap.1.scd");
  const auto section_on = [&](const std::string& command) {
    const std::string name = command.empty()        ? "RUNNING"
                             : command == "profile" ? "PROFILING"
                                                    : upper_case(command);
    for (size_t at = manual.find("\n# "); at != std::string::npos; at = manual.find("\n# ", at + 1)) {
      std::string section = manual.substr(at + 1, manual.find("\n# ", at + 1) - at);
      if (contains(split(split(section, "\n")[0], " "), name)) return section;
    }
    return std::string();
  };
  Strings all;
  Strings commands{""};
  for (const auto& [name, summary] : kSubcommandWords) commands.emplace_back(name);
  for (const std::string& command : commands) {
    const std::string help = run("allocswap ", command, " --help").out;
    CHECK(run("allocswap help ", command).out == help);
    CHECK(run("allocswap ", command, " --help | awk 'length > 80'").out.empty());
    const Strings offered =
        split(run("source $SOURCE/completion/allocswap.bash; COMP_WORDS=(allocswap ", command,
                  " --); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _allocswap; echo ${COMPREPLY[@]}")
                  .out,
              " \n");
    const std::string listed = help.substr(help.find("Options:"));
    for (const std::string& option : long_options_in(listed.substr(0, listed.find("\n\n")))) {
      all.push_back(option);
      CHECK_MESSAGE(contains(offered, option), command, " ", option);
      const bool is_documented = option == "--help" || contains(long_options_in(section_on(command)), option);
      CHECK_MESSAGE(is_documented, command, " ", option);
    }
  }
  for (const std::string& option : long_options_in(manual)) CHECK_MESSAGE(contains(all, option), option);
}

TEST_CASE("docs: bash completes a list of specs, and leaves the command's options alone") {
  const auto offered_for = [](const char* words) {
    return run("source $SOURCE/completion/allocswap.bash; COMP_WORDS=(allocswap ", words,
               "); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _allocswap; echo -n ${COMPREPLY[@]}")
        .out;
  };
  CHECK(offered_for("compare -b mimalloc+thp,je") == "mimalloc+thp,jemalloc");
  CHECK(offered_for("compare -b glibc,mimalloc+ke") == "glibc,mimalloc+keep");
  CHECK(offered_for("-b mimalloc --thp --stri") == "--strict");
  CHECK(offered_for("-b mimalloc --thp jq --stri").empty());
}

TEST_CASE("docs: every example's options and specs are accepted") {
  Strings pages{"README.md", "man/allocswap.1.scd"};
  for (const std::string& name : list_directory(SOURCE_DIR "/docs")) {
    if (name.ends_with(".md")) pages.push_back(cat("docs/", name));
  }
  int examples = 0;
  for (const std::string& page : pages) {
    for (const std::string& line : split(replace_all(source(page), "\\\n", " "), "\n")) {
      const std::string_view text = trimmed(line);
      if (!text.starts_with("allocswap ") || text.starts_with("allocswap - ") ||
          (!contains(text, " -") && split(text, " ").size() > 3))
        continue;
      // Options are applied in order, so --help is reached only if all before it are sound.
      const std::string ours(text.substr(
          0, contains(text, " -- ") ? text.find(" -- ") : std::min(text.find(" #"), text.find(" >"))));
      const Outcome outcome = shell(cat(ours, " --help"));
      CHECK_MESSAGE(outcome.out.starts_with("Usage:"), page, ": ", line, "\n", outcome.err);
      ++examples;
    }
  }
  CHECK(examples >= 20);
}

TEST_CASE("docs: an include against the order of the folders is caught") {
  run("cp -r $SOURCE/{support,profiler,shim,launcher} . && $SOURCE/scripts/check-includes .");
  check_refusal(
      R"(echo '#include "launcher/run/monitor.h"' >>launcher/backend/spec.h; $SOURCE/scripts/check-includes .)",
      {"launcher/backend may include only"}, 1);
}

TEST_CASE("docs: the injected libraries need libc alone, and export only what they should") {
  CHECK(run("readelf -d $BUILD/shim/*.so | grep -oP 'Shared library: .\\K[^]]*' | grep -v ld-linux | sort -u")
            .out == "libc.so.6\n");
  CHECK(run("nm -D $BUILD/shim/*.so | grep -cE 'tls_get_addr|dlsym|printf|getenv' || true").out == "0\n");
  const auto exports_of = [](const char* name) {
    return join(split(run("nm -D --defined-only -j $BUILD/shim/liballocswap-", name,
                          ".so | grep -vE '^(_Z(n[wa]|d[la]|St15set_new_handler)|__libc_)' | LC_ALL=C sort")
                          .out,
                      "\n"),
                " ");
  };
  Strings wanted;
  const auto check_adds = [&](const char* library, const char* names) {
    for (const std::string& name : split(names, " ")) wanted.push_back(name);
    std::sort(wanted.begin(), wanted.end());
    CHECK(exports_of(library) == join(wanted, " "));
  };
  check_adds(
      "guide",
      "execl execle execlp execv execve execveat execvp execvpe fexecve pidfd_spawn pidfd_spawnp popen "
      "posix_spawn posix_spawnp prctl syscall system wordexp");
  check_adds(
      "cxx",
      "aligned_alloc capset cfree dlmopen free_aligned_sized free_sized initgroups mallinfo mallinfo2 "
      "malloc_stats malloc_trim "
      "memalign posix_memalign pvalloc realloc reallocarray setegid seteuid setgid setgroups setns setregid "
      "setresgid setresuid "
      "setreuid setuid strdup strndup unshare valloc");
  check_adds(
      "profile",
      "_Exit _exit exit calloc free malloc malloc_usable_size mlockall mmap mmap64 mremap munmap prlimit "
      "prlimit64 realpath "
      "sbrk setrlimit setrlimit64");
  CHECK(exports_of("direct").empty());
}

}  // namespace allocswap::testing
