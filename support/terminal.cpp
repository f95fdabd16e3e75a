#include "support/terminal.h"

#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

#include "support/error.h"
#include "support/escape.h"
#include "support/file.h"

namespace allocswap {
namespace {

// Not std::clamp, which lets NaN through.
double to_unit_range(double share) { return share > 0 ? std::min(share, 1.0) : 0; }

}  // namespace

Style Style::of(int descriptor) {
  Style style;
  if (isatty(descriptor) == 0) return style;
  style.is_terminal = true;
  const char* no_color = std::getenv("NO_COLOR");
  const char* term = std::getenv("TERM");
  style.decorated =
      (no_color == nullptr || *no_color == '\0') && (term == nullptr || std::string_view(term) != "dumb");
  if (winsize size{}; ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
    style.width = std::clamp<size_t>(size.ws_col, 40, 160);
    style.height = std::max<size_t>(size.ws_row, 10);
  }
  return style;
}

std::string Style::paint(std::string_view code, std::string_view text) const {
  return decorated && !text.empty() ? cat("\033[", code, "m", text, "\033[0m") : std::string(text);
}

std::string Style::bar(double share, size_t columns) const {
  if (!decorated || columns == 0) return "";
  const auto filled = static_cast<size_t>(std::lround(to_unit_range(share) * static_cast<double>(columns)));
  std::string marks;
  for (size_t column = 0; column < columns; ++column) marks += column < filled ? "█" : "░";
  return paint("36", marks);
}

std::string Style::paragraph(std::string_view text, std::string_view indent) const {
  return cat(wrap(text, std::min<size_t>(width, 110), indent), "\n");
}

std::string Style::sparkline(const std::vector<double>& values, double top, size_t columns) const {
  static constexpr std::array kBlocks{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  static constexpr std::array kPlain{"_", ".", ":", "-", "=", "+", "*", "#"};
  columns = std::min(columns, values.size());
  std::string marks;
  for (size_t column = 0; column < columns; ++column) {
    const double* first = values.data() + column * values.size() / columns;
    const double* last = values.data() + (column + 1) * values.size() / columns;
    const double share = to_unit_range(*std::max_element(first, last) / top);
    marks += (decorated ? kBlocks : kPlain)[std::lround(share * 7)];
  }
  return marks;
}

void warn(std::string_view message) {
  Strings lines = split(message, "\n");
  for (std::string& line : lines) line = printable(line);
  print_to_stderr(cat("allocswap: ", join(lines, "\n    "), "\n"));
}

void print(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text)) fail_with_errno("cannot write to stdout");
}

void print_to_stderr(std::string_view text) { write_all(STDERR_FILENO, text); }

ProgressBar::ProgressBar() : style_(Style::of(STDERR_FILENO)) {}

void ProgressBar::show(double share, std::string_view label) {
  if (!style_.decorated) return;
  constexpr size_t kColumns = 20;
  print_to_stderr(cat("\r", style_.bar(share, kColumns), " ",
                      shorten(printable(label), style_.width - kColumns - 2), "\033[K"));
  visible_ = true;
}

void ProgressBar::clear() {
  if (std::exchange(visible_, false)) print_to_stderr("\r\033[K");
}

}  // namespace allocswap
