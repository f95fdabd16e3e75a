#include "support/escape.h"

#include <utf8proc.h>

#include <algorithm>
#include <optional>

#include <absl/strings/ascii.h>

#include "support/error.h"

namespace allocswap {
namespace {

// The length of the printable UTF-8 character at the start of `text`, or 0.
size_t printable_length(std::string_view text) {
  utf8proc_int32_t point = 0;
  const auto length =
      utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &point);
  const bool reorders_text = (point >= 0x202a && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
  return length < 0 || reorders_text || utf8proc_category(point) == UTF8PROC_CATEGORY_CC ? 0 : length;
}

// At the start of a word, zsh expands "=" and fish "%".
bool needs_no_quotes(std::string_view word) {
  const auto is_plain = [](char letter) {
    return absl::ascii_isalnum(letter) || contains("+,-./:=@_%", {&letter, 1});
  };
  return word.find_first_not_of("=%") == 0 && std::all_of(word.begin(), word.end(), is_plain);
}

// Reads up to the closing quote, which `at` is left on.
std::string read_quoted(std::string_view line, size_t& at) {
  const char quote = line[at];
  std::string text;
  for (++at; at < line.size() && line[at] != quote; ++at) {
    const bool escapes = quote == '"' && line[at] == '\\' && at + 1 < line.size() &&
                         contains("\"\\$`", line.substr(at + 1, 1));
    text += line[escapes ? ++at : at];
  }
  if (at == line.size()) fail("a quote is not closed in: ", line);
  return text;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    if (length == 0) result += cat("\\x", hexadecimal(text.substr(0, 1)));
    result += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

std::string escape_html(std::string_view text) {
  std::string result;
  for (const char letter : printable(text)) {
    if (contains("&<>\"'", {&letter, 1})) {
      result += cat("&#", static_cast<int>(letter), ";");
    } else {
      result += letter;
    }
  }
  return result;
}

std::string escape_markdown(std::string_view text) {
  std::string result;
  for (const char letter : printable(text)) {
    if (contains("\\`*_[]<>|&~$#!", {&letter, 1})) result += '\\';
    result += letter;
  }
  return result;
}

std::string escape_csv(std::string_view text) {
  std::string cell(text);
  if (cell.find_first_of("=+-@\t\r") == 0) cell.insert(0, "'");
  if (cell.find_first_of(",\"\r\n") == std::string::npos) return cell;
  return cat("\"", replace_all(cell, "\"", "\"\""), "\"");
}

// A tab or a line break would not survive the way from a terminal back to a shell. Only those are put in
// $'...', so a shell that lacks that form still takes the rest for text.
std::string shell_quote(std::string_view word) {
  if (needs_no_quotes(word)) return std::string(word);
  std::string quoted = "'";
  while (!word.empty()) {
    const size_t length = printable_length(word);
    const std::string_view letter = word.substr(0, std::max<size_t>(length, 1));
    quoted +=
        length == 0 ? cat("'$'", printable(letter), "''") : std::string(letter == "'" ? "'\\''" : letter);
    word.remove_prefix(letter.size());
  }
  return quoted + "'";
}

// Inside single quotes, fish gives a meaning to the backslash, and csh to the exclamation mark.
std::string line_for_shell(const Strings& shell, const Strings& words) {
  const auto is_among = [&](const char* names) {
    return std::any_of(shell.begin(), shell.end(),
                       [&](const std::string& word) { return contains(split(names, " "), base_name(word)); });
  };
  const bool is_csh = is_among("csh tcsh bsd-csh");
  const bool is_known = is_csh || is_among("sh ash dash bash rbash ksh ksh93 mksh oksh posh yash zsh fish");
  Strings quoted;
  for (const std::string& word : words) {
    if (!needs_no_quotes(word) && (!is_known || (is_csh && contains(word, "\n"))))
      fail("--shell: we cannot quote ", shell_quote(word), " for ", shell[0],
           "; give the whole line as one argument, or leave out --shell");
    std::string inside;
    for (const char letter : word)
      inside += contains("'\\!", {&letter, 1}) ? std::string{'\'', '\\', letter, '\''} : std::string{letter};
    quoted.push_back(needs_no_quotes(word) ? word : cat("'", inside, "'"));
  }
  return join(quoted, " ");
}

std::string shell_join(const Strings& words) {
  Strings quoted;
  for (const std::string& word : words) quoted.push_back(shell_quote(word));
  return join(quoted, " ");
}

Strings shell_split(std::string_view line) {
  Strings words;
  std::optional<std::string> word;
  for (size_t at = 0; at < line.size(); ++at) {
    const char letter = line[at];
    if (absl::ascii_isspace(letter)) {
      if (word) words.push_back(*std::exchange(word, std::nullopt));
      continue;
    }
    if (contains("|&;<>`$", {&letter, 1})) {
      fail("'", line.substr(at, 1), "' needs a shell, and the command gets none; write: sh -c ",
           shell_quote(line));
    }
    if (!word) word.emplace();
    if (letter == '\'' || letter == '"') {
      *word += read_quoted(line, at);
    } else {
      *word += letter == '\\' && at + 1 < line.size() ? line[++at] : letter;
    }
  }
  if (word) words.push_back(*word);
  return words;
}

}  // namespace allocswap
