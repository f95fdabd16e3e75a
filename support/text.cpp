#include "support/text.h"

#include <utf8proc.h>

#include <algorithm>
#include <numeric>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

namespace allocswap {
namespace {

size_t edit_distance(std::string_view left, std::string_view right) {
  std::vector<size_t> row(right.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : left) {
    size_t diagonal = row[0]++;
    for (size_t column = 1; column < row.size(); ++column) {
      const size_t replaced = diagonal + (letter == right[column - 1] ? 0 : 1);
      diagonal = row[column];
      row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
    }
  }
  return row.back();
}

// Debian 12's Abseil has a string_view of its own.
absl::string_view view(std::string_view text) { return {text.data(), text.size()}; }

// The bytes and the columns of the character, or the colour code, at the start of `text`.
std::pair<size_t, size_t> first_character(std::string_view text) {
  if (text[0] == '\033') return {std::min(text.find('m'), text.size() - 1) + 1, 0};
  utf8proc_int32_t letter = 0;
  const auto length =
      utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &letter);
  return length > 0 ? std::pair<size_t, size_t>(length, utf8proc_charwidth(letter))
                    : std::pair<size_t, size_t>(1, 1);
}

}  // namespace

void append(std::string& text, std::string_view piece) { text += piece; }
void append(std::string& text, double number) { absl::StrAppend(&text, number); }

Strings split(std::string_view text, std::string_view separators) {
  return absl::StrSplit(view(text), absl::ByAnyChar(view(separators)), absl::SkipEmpty());
}

std::string join(const Strings& pieces, std::string_view separator) {
  return absl::StrJoin(pieces, view(separator));
}
std::string lower_case(std::string_view text) { return absl::AsciiStrToLower(view(text)); }
std::string upper_case(std::string_view text) { return absl::AsciiStrToUpper(view(text)); }
std::string hexadecimal(std::string_view bytes) { return absl::BytesToHexString(view(bytes)); }

std::string_view trimmed(std::string_view text) {
  const absl::string_view inner = absl::StripAsciiWhitespace(view(text));
  return {inner.data(), inner.size()};
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string directory_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, std::max<size_t>(slash, 1)));
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  return absl::StrReplaceAll(view(text), {{view(from), view(to)}});
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool contains(const Strings& list, std::string_view item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}

std::string last_lines(std::string_view text, size_t count) {
  Strings lines = split(text, "\r\n");
  if (lines.size() > count) lines.erase(lines.begin(), lines.end() - static_cast<ptrdiff_t>(count));
  return join(lines, "\n");
}

std::string nearest(std::string_view word, const Strings& known) {
  const std::string wanted = lower_case(word.substr(0, 100));
  std::string found;
  size_t least = std::max<size_t>(2, wanted.size() / 3) + 1;
  for (const std::string& candidate : known) {
    const bool abbreviated = wanted.size() >= 2 && candidate.starts_with(wanted);
    const size_t distance = abbreviated ? 1 : edit_distance(wanted, candidate);
    if (distance < least && distance < wanted.size()) {
      least = distance;
      found = candidate;
    }
  }
  return found;
}

std::string suggest(std::string_view word, const Strings& known) {
  const std::string found = nearest(word, known);
  return found.empty() ? cat("choose from ", join(known, ", ")) : cat("did you mean '", found, "'?");
}

size_t display_width(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) {
    const auto [bytes, columns] = first_character(text);
    width += columns;
    text.remove_prefix(bytes);
  }
  return width;
}

std::string shorten(std::string_view text, size_t width) {
  if (display_width(text) <= width) return std::string(text);
  size_t end = 0;
  for (size_t used = 3; end < text.size();) {
    const auto [bytes, columns] = first_character(text.substr(end));
    if ((used += columns) > width) break;
    end += bytes;
  }
  return cat(text.substr(0, end), "...");
}

std::string wrap(std::string_view text, size_t width, std::string_view indent) {
  std::string result(text.substr(0, text.find_first_not_of(' ')));
  size_t column = result.size();
  bool first = true;
  for (const std::string& word : split(text, " ")) {
    if (!first && column + 1 + display_width(word) > width) {
      result.append("\n").append(indent);
      column = indent.size();
    } else if (!first) {
      result += ' ';
      ++column;
    }
    result += word;
    column += display_width(word);
    first = false;
  }
  return result;
}

}  // namespace allocswap
