#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "support/terminal.h"
#include "support/text.h"

namespace allocswap {

// Rows of cells, laid out for a terminal, Markdown or HTML.
class Table {
 public:
  // `alignment` has an 'l' or an 'r' for each column.
  Table(Strings header, std::string_view alignment) : rows_{std::move(header)}, alignment_(alignment) {}

  // One row may be marked, to stand out.
  void add(Strings cells, bool is_marked = false);
  [[nodiscard]] bool empty() const { return rows_.size() == 1; }
  // Cells are printed as they are, colour codes included: pass a user's text through printable().
  [[nodiscard]] std::string to_text(const Style& style) const;
  [[nodiscard]] std::string to_markdown() const;
  [[nodiscard]] std::string to_html() const;

 private:
  [[nodiscard]] bool is_marked(const Strings& row) const {
    return static_cast<size_t>(&row - rows_.data()) == marked_;
  }

  std::vector<Strings> rows_;
  std::string alignment_;
  size_t marked_ = SIZE_MAX;
};

}  // namespace allocswap
