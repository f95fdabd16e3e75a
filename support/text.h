#pragma once

#include <algorithm>
#include <concepts>
#include <string>
#include <string_view>
#include <vector>

namespace allocswap {

using Strings = std::vector<std::string>;

void append(std::string& text, std::string_view piece);
void append(std::string& text, double number);
void append(std::string& text, std::integral auto number) { text += std::to_string(number); }

// Joins text and numbers.
template <typename... Parts>
std::string cat(const Parts&... parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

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
template <typename Item>
requires std::is_scalar_v<Item>
bool contains(const std::vector<Item>& list, std::type_identity_t<Item> item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}
std::string last_lines(std::string_view text, size_t count);

// The one of `known` that `word` may be a slip for, or nothing.
std::string nearest(std::string_view word, const Strings& known);
// "did you mean 'x'?" when one of `known` is close to `word`, else "choose from a, b, c".
std::string suggest(std::string_view word, const Strings& known);

std::string hexadecimal(std::string_view bytes);

// Columns that `text` takes in a terminal. Colour codes take none.
size_t display_width(std::string_view text);
std::string shorten(std::string_view text, size_t width);
// Breaks a paragraph at spaces. Lines after the first start with `indent`.
std::string wrap(std::string_view text, size_t width, std::string_view indent = "");

}  // namespace allocswap
