#include "launcher/launch/target.h"

#include <unistd.h>

#include <algorithm>

#include "launcher/system/search.h"
#include "launcher/system/spawn.h"
#include "shim/children/examine.h"
#include "support/error.h"
#include "support/file.h"

namespace allocswap {
namespace {

// The program that env starts, given the rest of a #! line.
std::optional<std::string> program_behind_env(std::string_view rest) {
  const Strings words = split(rest, " \t");
  const auto program = std::find_if(words.begin(), words.end(), [](const std::string& word) {
    return !word.starts_with('-') && !contains(word, "=");
  });
  return program != words.end() ? try_find_program(*program) : std::nullopt;
}

// Returns the program behind env, if a script leads to one.
std::optional<std::string> follow(const std::string& path, Target& target) {
  std::optional<std::string> behind_env;
  shim::follow_to_binary(AT_FDCWD, path.c_str(), to_pointers(target.arguments).data(),
                         [&](const char* name, const MappedFile& file, bool is_binary) {
                           target.binary = name;
                           if (is_binary) {
                             target.real_binary = real_path(name).value_or(name);
                             return inspect_binary(ElfFile(file.bytes()), target);
                           }
                           const auto [interpreter, rest] = shim::interpreter_line(file.bytes());
                           if (!interpreter.empty() && access(std::string(interpreter).c_str(), F_OK) != 0)
                             throw Error(cat("cannot run '", name, "': its interpreter '", interpreter,
                                             "' does not exist; mend its #! line"),
                                         kExitNotFound);
                           if (base_name(interpreter) == "env") behind_env = program_behind_env(rest);
                         });
  return behind_env;
}

}  // namespace

void inspect_binary(const ElfFile& file, Target& target) {
  target.found = shim::examine_binary(file, target.real_binary, environ);
  const std::string symbol(std::exchange(target.found.symbol, {}));
  target.linked_allocator = target.found.linked != nullptr ? target.found.linked->name : "";
  const Obstacle::Kind kind = target.found.obstacle != Obstacle::kNone
                                  ? target.found.obstacle
                                  : shim::examine_privileges(target.binary.c_str());
  target.obstacle.reset();
  if (kind != Obstacle::kNone) target.obstacle.emplace(kind, target.binary, target.linked_allocator, symbol);
}

Target inspect_target(Strings arguments) {
  constexpr int kMostScriptsBehindEnv = 5;
  Target target;
  target.path = find_program(arguments.at(0));
  target.arguments = std::move(arguments);
  std::optional<std::string> next = target.path;
  for (int step = 0; next && step < kMostScriptsBehindEnv; ++step) next = follow(*next, target);
  return target;
}

}  // namespace allocswap
