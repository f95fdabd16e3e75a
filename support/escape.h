// Keeps a user's text as text in each place that we print it.
#pragma once

#include <string>
#include <string_view>

#include "support/text.h"

namespace allocswap {

// Shows control characters and bytes that are not UTF-8 as \xNN.
std::string printable(std::string_view text);
std::string escape_html(std::string_view text);
std::string escape_markdown(std::string_view text);
// Quotes as needed, and keeps a spreadsheet from reading the cell as a formula.
std::string escape_csv(std::string_view text);
// For a line that is shown, and may be pasted.
std::string shell_quote(std::string_view word);
std::string shell_join(const Strings& words);
// For one that the command `shell` is to run. Fails where we cannot be sure how that reads it.
std::string line_for_shell(const Strings& shell, const Strings& words);
// Splits words and removes quotes as a shell does. Refuses what only a shell can do, such as a pipe.
Strings shell_split(std::string_view line);

}  // namespace allocswap
