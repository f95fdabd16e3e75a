#include "support/text.h"

#include <algorithm>
#include <numeric>

#include <absl/strings/ascii.h>

#include "support/error.h"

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

bool continues_code_point(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

}  // namespace

Strings split(std::string_view text, std::string_view separators) {
  Strings pieces;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of(separators), text.size());
    if (end > 0) pieces.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

std::string join(const Strings& pieces, std::string_view separator) {
  std::string joined;
  for (const std::string& piece : pieces) {
    if (&piece != pieces.data()) joined += separator;
    joined += piece;
  }
  return joined;
}

std::string lower_case(std::string_view text) { return absl::AsciiStrToLower(detail::piece(text)); }
std::string upper_case(std::string_view text) { return absl::AsciiStrToUpper(detail::piece(text)); }

std::string_view trimmed(std::string_view text) {
  const absl::string_view inner = absl::StripAsciiWhitespace(detail::piece(text));
  return {inner.data(), inner.size()};
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string directory_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, std::max<size_t>(slash, 1)));
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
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

std::string suggest(std::string_view word, const Strings& known) {
  const std::string wanted = lower_case(word.substr(0, 100));
  const std::string* nearest = nullptr;
  size_t least = std::max<size_t>(2, wanted.size() / 3) + 1;
  for (const std::string& candidate : known) {
    const bool abbreviated = wanted.size() >= 2 && candidate.starts_with(wanted);
    const size_t distance = abbreviated ? 1 : edit_distance(wanted, candidate);
    if (distance < least && distance < wanted.size()) {
      least = distance;
      nearest = &candidate;
    }
  }
  return nearest != nullptr ? cat("did you mean '", *nearest, "'?") : cat("choose from ", join(known, ", "));
}

size_t display_width(std::string_view text) {
  size_t width = 0;
  bool in_colour_code = false;
  for (const char byte : text) {
    if (byte == '\033') in_colour_code = true;
    if (!in_colour_code && !continues_code_point(byte)) ++width;
    if (byte == 'm') in_colour_code = false;
  }
  return width;
}

std::string shorten(std::string_view text, size_t width) {
  if (display_width(text) <= width) return std::string(text);
  size_t end = 0;
  for (size_t kept = 0; kept + 3 < width && end < text.size(); ++kept) {
    ++end;
    while (end < text.size() && continues_code_point(text[end])) ++end;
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
