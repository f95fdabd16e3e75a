// Everything but the plain swap. The front program calls this, with the command as the first argument.
#include <map>

#include "launcher/cli/commands.h"
#include "launcher/cli/options.h"
#include "launcher/direct/cache.h"
#include "launcher/direct/planner.h"
#include "launcher/target/elf_file.h"
#include "support/error.h"
#include "support/output_file.h"

namespace allocswap {
namespace {

int plan_command(const Strings& arguments) {
  for (size_t index = 1; index < arguments.size(); ++index) {
    const auto file = ElfFile::open(arguments[index]);
    if (!file) continue;
    const std::string path = cat(arguments[0], "/", file->build_id());
    if (!is_regular_file(path) || !read_link(path).empty() || access(path.c_str(), W_OK) != 0)
      unlink(path.c_str());
    if constexpr (ALLOCSWAP_HAS_ZYDIS)
      OutputFile(path, {}, OutputFile::kPrivate).write(plan_direct_calls(arguments[index]));
  }
  return 0;
}

int run_tools(const Strings& arguments) {
  static const std::map<std::string, int (*)(const Strings&)> commands{
      {"stats", stats_command},     {"compare", compare_command},   {"tune", tune_command},
      {"profile", profile_command}, {"report", report_command},     {"top", top_command},
      {"env", env_command},         {"backends", backends_command}, {kPlanCommand, plan_command}};
  const auto command = arguments.empty() ? commands.end() : commands.find(arguments[0]);
  if (command == commands.end()) fail("this program is part of allocswap; run 'allocswap --help'");
  return command->second({arguments.begin() + 1, arguments.end()});
}

}  // namespace
}  // namespace allocswap

int main(int argc, char** argv) { return allocswap::run_main(argc, argv, allocswap::run_tools); }
