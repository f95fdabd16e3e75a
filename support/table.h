#pragma once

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

  void add(Strings cells);
  [[nodiscard]] bool empty() const { return rows_.size() == 1; }
  // Cells are printed as they are, colour codes included: pass a user's text through printable().
  [[nodiscard]] std::string to_text(const Style& style) const;
  [[nodiscard]] std::string to_markdown() const;
  [[nodiscard]] std::string to_html() const;

 private:
  std::vector<Strings> rows_;
  std::string alignment_;
};

}  // namespace allocswap
