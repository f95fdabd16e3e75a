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

// The program that a script's first line leads to, through env too.
std::optional<std::string> interpreter_of(const ElfFile& script, const std::string& path) {
  const auto [name, rest] = shim::interpreter_line(script.bytes());
  const std::string interpreter(name);
  if (interpreter.empty()) return std::nullopt;
  if (access(interpreter.c_str(), F_OK) != 0) {
    throw Error(
        cat("cannot run '", path, "': its interpreter '", interpreter, "' does not exist; mend its #! line"),
        kExitNotFound);
  }
  if (base_name(interpreter) != "env") return interpreter;
  const Strings words = split(rest, " \t");
  const auto program = std::find_if(words.begin(), words.end(), [](const std::string& word) {
    return !word.starts_with('-') && !contains(word, "=");
  });
  return program != words.end() ? try_find_program(*program) : std::nullopt;
}

}  // namespace

void inspect_binary(const ElfFile& file, Target& target) {
  const shim::Examination found = shim::examine_binary(file, target.real_binary, environ);
  if (found.linked != nullptr) target.linked_allocator = found.linked->name;
  if (found.obstacle != Obstacle::kNone)
    target.obstacle.emplace(found.obstacle, target.binary, target.linked_allocator,
                            std::string(found.symbol));
}

Target inspect_target(Strings arguments) {
  constexpr int kLongestChain = 5;  // The kernel's limit.
  Target target;
  target.path = target.binary = find_program(arguments.at(0));
  target.arguments = std::move(arguments);
  for (int step = 0; step < kLongestChain; ++step) {
    const auto file = ElfFile::open(target.binary);
    if (const auto interpreter = file ? interpreter_of(*file, target.binary) : std::nullopt) {
      target.binary = *interpreter;
    } else if (const char* program = file && step == 0 ? shim::program_behind_loader(
                                                             *file, to_pointers(target.arguments).data())
                                                       : nullptr) {
      target.binary = program;
    } else {
      target.real_binary = real_path(target.binary).value_or(target.binary);
      if (file) inspect_binary(*file, target);
      if (const auto kind = shim::examine_privileges(target.binary.c_str());
          kind != Obstacle::kNone && !target.obstacle)
        target.obstacle.emplace(kind, target.binary);
      break;
    }
  }
  return target;
}

}  // namespace allocswap
