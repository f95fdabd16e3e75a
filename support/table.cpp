#include "support/table.h"

#include <algorithm>

#include "support/escape.h"

namespace allocswap {

void Table::add(Strings cells, bool is_marked) {
  if (is_marked) marked_ = rows_.size();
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
      const std::string cell = is_marked(row) ? style.bold(row[column]) : row[column];
      line += alignment_[column] == 'l' ? cat(cell, padding, "  ") : cat(padding, cell, "  ");
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += cat(&row == rows_.data() ? style.bold(line) : line, "\n");
  }
  return text;
}

std::string Table::to_markdown() const {
  std::string text;
  for (const Strings& row : rows_) {
    for (const std::string& cell : row) {
      const char* stars = is_marked(row) && !cell.empty() ? "**" : "";
      text += cat("| ", stars, escape_markdown(cell), stars, " ");
    }
    text += "|\n";
    if (&row != rows_.data()) continue;
    for (size_t column = 0; column < row.size(); ++column)
      text += alignment_[column] == 'l' ? "|:--" : "|--:";
    text += "|\n";
  }
  return text;
}

std::string Table::to_html() const {
  std::string html = "<div class=\"figures\"><table>";
  for (const Strings& row : rows_) {
    const char* tag = &row == rows_.data() ? "th" : "td";
    html += is_marked(row) ? "<tr class=\"marked\">" : "<tr>";
    for (size_t column = 0; column < row.size(); ++column) {
      // A long name may break anywhere, so that it cannot push the figures out of a narrow window.
      constexpr size_t kLongestUnbroken = 16;
      html += cat("<", tag,
                  alignment_[column] == 'r'               ? " class=\"number\">"
                  : row[column].size() > kLongestUnbroken ? " class=\"long\">"
                                                          : ">",
                  escape_html(row[column]), "</", tag, ">");
    }
    html += "</tr>\n";
  }
  return html + "</table></div>";
}

}  // namespace allocswap
