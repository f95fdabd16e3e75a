#include "support/table.h"

#include <algorithm>

#include "support/escape.h"

namespace allocswap {

void Table::add(Strings cells) {
  cells.resize(rows_.front().size());
  rows_.push_back(std::move(cells));
}

std::string Table::to_text(const Style& style) const {
  std::vector<size_t> widths(rows_.front().size());
  for (const Strings& row : rows_) {
    for (size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], display_width(row[column]));
    }
  }
  std::string text;
  for (const Strings& row : rows_) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      if (widths[column] == 0) continue;
      const std::string padding(widths[column] - display_width(row[column]), ' ');
      line += alignment_[column] == 'l' ? cat(row[column], padding, "  ") : cat(padding, row[column], "  ");
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += cat(&row == rows_.data() ? style.bold(line) : line, "\n");
  }
  return text;
}

std::string Table::to_markdown() const {
  std::string text;
  for (const Strings& row : rows_) {
    for (const std::string& cell : row) text += cat("| ", escape_markdown(cell), " ");
    text += "|\n";
    if (&row != rows_.data()) continue;
    for (size_t column = 0; column < row.size(); ++column)
      text += alignment_[column] == 'l' ? "|:--" : "|--:";
    text += "|\n";
  }
  return text;
}

std::string Table::to_html() const {
  std::string html = "<table>";
  for (const Strings& row : rows_) {
    const char* tag = &row == rows_.data() ? "th" : "td";
    html += "<tr>";
    for (size_t column = 0; column < row.size(); ++column) {
      html += cat("<", tag, alignment_[column] == 'r' ? " class=\"number\">" : ">", escape_html(row[column]),
                  "</", tag, ">");
    }
    html += "</tr>\n";
  }
  return html + "</table>";
}

}  // namespace allocswap
