#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace allocswap {

using Strings = std::vector<std::string>;

// Splits at any of `separators`, and drops empty pieces.
Strings split(std::string_view text, std::string_view separators);
std::string join(const Strings& pieces, std::string_view separator);
std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);
std::string_view trimmed(std::string_view text);
std::string_view base_name(std::string_view path);
std::string directory_of(std::string_view path);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
bool contains(std::string_view text, std::string_view part);
bool contains(const Strings& list, std::string_view item);
std::string last_lines(std::string_view text, size_t count);

// "did you mean 'x'?" when one of `known` is close to `word`, else "choose from a, b, c".
std::string suggest(std::string_view word, const Strings& known);

// Columns that `text` takes in a terminal: colour codes take none, a code point takes one.
size_t display_width(std::string_view text);
std::string shorten(std::string_view text, size_t width);
// Breaks a paragraph at spaces. Lines after the first start with `indent`.
std::string wrap(std::string_view text, size_t width, std::string_view indent = "");

}  // namespace allocswap
