// The program that users call. It does a plain swap itself and links almost nothing, so that it
// starts fast. All else goes to allocswap-tools.
#include "launcher/cli/run_options.h"
#include "launcher/target/own_files.h"
#include "launcher/target/search.h"
#include "support/error.h"
#include "support/terminal.h"

namespace allocswap {
namespace {

[[noreturn]] void hand_to_tools(std::string_view command, Strings arguments) {
  arguments.insert(arguments.begin(), {"allocswap", std::string(command)});
  execute({own_file("allocswap-tools"), arguments, Environment::inherited().entries()});
}

// A misspelt or misplaced subcommand looks like a program that does not exist.
void hint_at_subcommand(const std::string& word, bool is_first) {
  const std::string hint = suggest(word, subcommand_names());
  const bool is_misspelt = is_first && hint.starts_with("did") && word.size() > 4 && !contains(word, "/");
  if (try_find_program(word) || !(is_misspelt || contains(subcommand_names(), word))) return;
  throw Error(
      cat("command '", word, "' not found; ", is_first ? hint : "a subcommand must be the first argument"),
      kExitNotFound);
}

int run_front(const Strings& arguments) {
  if (!arguments.empty() && contains(subcommand_names(), arguments[0])) {
    hand_to_tools(arguments[0], {arguments.begin() + 1, arguments.end()});
  }
  const RunRequest request = parse_run_request(arguments);
  if (request.stats || !request.json_path.empty()) hand_to_tools("stats", arguments);
  Target target;
  try {
    target = inspect_target(request.swap.command);
  } catch (const Error&) {
    hint_at_subcommand(request.swap.command[0], request.swap.command == arguments);
    throw;
  }
  const Launch launch = prepare_launch(request.swap.spec, target, request.swap.launch);
  for (const std::string& note : launch.notes) warn(note);
  execute(launch.command(target));
}

}  // namespace
}  // namespace allocswap

int main(int argc, char** argv) { return allocswap::run_main(argc, argv, allocswap::run_front); }
