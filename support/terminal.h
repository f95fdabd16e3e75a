#pragma once

#include <unistd.h>

#include <string>
#include <string_view>
#include <vector>

namespace allocswap {

// How text for one output may look: plain when it is no terminal, and under NO_COLOR.
struct Style {
  bool is_terminal = false;
  bool decorated = false;
  size_t width = 100;
  size_t height = 40;

  static Style of(int descriptor);

  [[nodiscard]] std::string bold(std::string_view text) const { return paint("1", text); }
  [[nodiscard]] std::string dim(std::string_view text) const { return paint("2", text); }
  [[nodiscard]] std::string good(std::string_view text) const { return paint("32", text); }
  [[nodiscard]] std::string bad(std::string_view text) const { return paint("31", text); }
  // Empty in the plain style.
  [[nodiscard]] std::string bar(double share, size_t columns) const;
  // Wrapped, with its line end.
  [[nodiscard]] std::string paragraph(std::string_view text, std::string_view indent = "") const;
  // `values` from 0 to `top`, as one row of at most `columns` marks.
  [[nodiscard]] std::string sparkline(const std::vector<double>& values, double top, size_t columns) const;

 private:
  [[nodiscard]] std::string paint(std::string_view code, std::string_view text) const;
};

// Prints "allocswap: MESSAGE" on stderr, with the user's text made safe.
void warn(std::string_view message);
void print(std::string_view text);
void print_to_stderr(std::string_view text);

// One line on stderr that is redrawn in place. It stays silent in the plain style.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  void show(double share, std::string_view label);
  void clear();
  [[nodiscard]] bool is_drawn() const { return style_.decorated; }

 private:
  Style style_;
  bool visible_ = false;
};

}  // namespace allocswap
