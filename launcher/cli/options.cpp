#include "launcher/cli/options.h"

#include <getopt.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "support/error.h"
#include "support/terminal.h"

namespace allocswap {
namespace {

constexpr int kFirstLongCode = 256;

std::string help_text(const Usage& usage, const std::vector<Option>& options) {
  constexpr size_t kWidth = 80;
  constexpr size_t kColumn = 28;
  std::string text =
      cat("Usage: ", usage.name, " ", usage.synopsis, "\n\n",
          contains(usage.about, "\n") ? usage.about : wrap(usage.about, kWidth), "\n\nOptions:\n");
  const std::string indent(kColumn, ' ');
  for (const Option& option : options) {
    std::string left = option.letter != 0 ? cat("  -", std::string(1, option.letter), ", --") : "      --";
    left += cat(option.name, option.value_name != nullptr ? cat(" ", option.value_name) : "");
    left += left.size() + 2 > kColumn ? cat("\n", indent) : std::string(kColumn - left.size(), ' ');
    text += cat(left, wrap(indent + option.help, kWidth, indent).substr(kColumn), "\n");
  }
  return usage.epilogue != nullptr ? cat(text, "\n", usage.epilogue()) : text;
}

[[noreturn]] void reject(const Usage& usage, const std::vector<Option>& options, std::string_view word) {
  Strings names;
  for (const Option& option : options) names.push_back(cat("--", option.name));
  const std::string_view name = word.substr(0, word.find('='));
  if (contains(names, name)) fail("option '", name, "' takes no value");
  const std::string meant = nearest(name.starts_with("--") ? std::string(name) : cat("-", name), names);
  fail("unknown option '", name, "'; ",
       !meant.empty() && name.size() > 3 ? cat("did you mean '", meant, "'?")
                                         : cat("see '", usage.name, " --help'"));
}

}  // namespace

Option switch_option(const char* name, char letter, const char* help, bool& flag) {
  return {name, letter, nullptr, help, [&flag](const std::string&) { flag = true; }};
}

Option text_option(const char* name, char letter, const char* value_name, const char* help,
                   std::string& text) {
  return {name, letter, value_name, help, [&text, name](const std::string& value) {
            if (value.empty()) fail("option '--", name, "' needs a value that is not empty");
            text = value;
          }};
}

Strings choose_failures(const std::string& list, const Strings& choices, std::string_view what,
                        const std::map<std::string, std::string>& synonyms) {
  Strings words = split(replace_all(lower_case(list), "_", "-"), ", ");
  if (words.empty()) fail("--fail-on needs ", what, "; choose from ", join(choices, ", "));
  for (std::string& word : words)
    word = choose_one(synonyms.contains(word) ? synonyms.at(word) : word, choices, "--fail-on");
  return words;
}

std::string choose_one(const std::string& value, const Strings& choices, std::string_view option) {
  if (contains(choices, lower_case(value))) return lower_case(value);
  fail(option, ": '", value, "' is not known; ", suggest(value, choices));
}

Strings parse_options(const Usage& usage, const Strings& arguments) {
  std::vector<Option> options = usage.options;
  options.push_back({"help", 'h', nullptr, "show this help", [&](const std::string&) {
                       print(help_text(usage, options));
                       std::exit(0);
                     }});
  // "+" stops at the first operand, and "-" returns each operand as code 1. Neither reorders.
  std::string letters = usage.operands == Usage::kOthers ? "-:" : "+:";
  std::vector<option> table;
  for (const Option& known : options) {
    const int has_value = known.value_name != nullptr ? required_argument : no_argument;
    table.push_back({known.name, has_value, nullptr, kFirstLongCode + static_cast<int>(table.size())});
    if (known.letter != 0)
      letters += cat(std::string(1, known.letter), has_value == required_argument ? ":" : "");
  }
  table.emplace_back();
  std::vector<char*> words{const_cast<char*>(usage.name)};
  for (const std::string& argument : arguments) words.push_back(const_cast<char*>(argument.c_str()));
  const auto count = static_cast<int>(words.size());
  words.push_back(nullptr);

  Strings operands;
  std::map<std::string_view, std::string> first_values;
  optind = 0;
  for (int next = 1, code = 0;
       (code = getopt_long(count, words.data(), letters.c_str(), table.data(), nullptr)) != -1;
       next = optind) {
    const std::string_view word = words[next];
    if (code == 1) {
      operands.emplace_back(word);
      continue;
    }
    if (code == ':') fail("option '", word, "' needs a value; see '", usage.name, " --help'");
    // An abbreviation that works today would break when a later option shares its start.
    const auto chosen = std::find_if(options.begin(), options.end(), [&](const Option& known) {
      return code >= kFirstLongCode ? word.substr(2, word.find('=') - 2) == known.name : known.letter == code;
    });
    if (chosen == options.end()) reject(usage, options, word);
    const std::string value = optarg != nullptr ? optarg : "";
    const std::string& first = first_values.emplace(chosen->name, value).first->second;
    if (first != value && !chosen->is_repeatable)
      fail("option '--", chosen->name, "' is given twice, as '", first, "' and as '", value, "'; ",
           std::string_view(chosen->value_name) == "COMMAND" ? "join the two with &&" : "keep one");
    chosen->apply(value);
    if (!chosen->takes_two_words) continue;
    if (optind == count || std::string_view(words[optind]) == "--")
      fail("option '", word, "' needs two values: ", chosen->value_name);
    chosen->apply(words[optind++]);
  }
  operands.insert(operands.end(), words.begin() + optind, words.end() - 1);
  if (usage.operands == Usage::kCommand && operands.empty()) fail_without_command(usage);
  return operands;
}

void fail_without_command(const Usage& usage) {
  fail("no command to run; write: ", usage.name, " ", usage.synopsis, " (--help tells more)");
}

int run_main(int argc, char** argv, int (*body)(const Strings& arguments)) {
  try {
    return body(Strings(argv + std::min(argc, 1), argv + argc));
  } catch (const Error& error) {
    warn(error.what());
    return error.exit_code();
  } catch (const std::bad_alloc&) {
    warn("out of memory; raise the limit (ulimit -v), or use a machine with more");
    return kExitOwnFailure;
  } catch (const std::exception& error) {
    warn(cat("internal error: ", error.what()));
    return kExitOwnFailure;
  }
}

}  // namespace allocswap
