// Command-line parsing and --help, from one table for each command.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "support/text.h"

namespace allocswap {

struct Option {
  const char* name;
  char letter;             // Or 0.
  const char* value_name;  // Null for a switch.
  const char* help;
  std::function<void(const std::string& value)> apply;
  bool is_repeatable = false;    // Otherwise a second value is refused.
  bool takes_two_words = false;  // They are applied one after the other.
};

inline Option repeatable(Option option) {
  option.is_repeatable = true;
  return option;
}

Option switch_option(const char* name, char letter, const char* help, bool& flag);
Option text_option(const char* name, char letter, const char* value_name, const char* help,
                   std::string& text);
// `value` in lower case. Fails unless it is one of `choices`.
std::string choose_one(const std::string& value, const Strings& choices, std::string_view option);
// For --fail-on. `what` names one choice, and each synonym comes with the choice that it stands for.
Strings choose_failures(const std::string& list, const Strings& choices, std::string_view what,
                        const std::map<std::string, std::string>& synonyms);

struct Usage {
  // Our options end at the first word of a command.
  enum Operands { kCommand, kCommandOrNone, kOthers };

  const char* name;  // "allocswap compare"
  const char* synopsis;
  const char* about;
  Operands operands;
  std::vector<Option> options;
  std::string (*epilogue)() = nullptr;
};

// Applies the options and returns the other words. For --help it prints and exits.
Strings parse_options(const Usage& usage, const Strings& arguments);
[[noreturn]] void fail_without_command(const Usage& usage);

// Runs `body`, and prints the Error that it throws. Returns the exit code.
int run_main(int argc, char** argv, int (*body)(const Strings& arguments));

}  // namespace allocswap
