// Self-contained pages and their charts. Every label is escaped here.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "support/text.h"

namespace allocswap {

// `body` is HTML. The page may load nothing from elsewhere.
std::string html_page(std::string_view title, std::string_view body);
std::string html_paragraphs(const Strings& sentences);

// A line to paste, with a button that copies it.
std::string html_command(std::string_view line);
std::string html_section(std::string_view title, std::string_view content, std::string_view caption = "");

using Formatter = std::string (*)(double value);

struct Axis {
  std::string_view title;
  Formatter format;
};
struct Series {
  std::string name;
  std::vector<std::pair<double, double>> points;
  bool is_marked = false;
  bool is_line = false;  // Among bands, it is drawn over them.
};
enum class Marks { kLines, kDots, kBands };
// Each series is named beside its last point. Lines have axes that start at 0, and dots ones that fit them.
// Bands are stacked, the first at the bottom, and their points must be at the same places.
// For scripts, the element "plot" covers the axes, and has their ends as data.
std::string xy_chart(std::vector<Series> series, Axis x, Axis y, Marks marks);

// A bar, or with a `mark` an interval around an estimate.
struct Span {
  std::string label;
  double low, high;
  std::optional<double> mark;
  std::string note;
  bool is_marked = false, is_faint = false;
  bool is_unbounded = false;  // Its interval is far wider than the chart, and only `mark` counts.
};
std::string span_chart(const std::vector<Span>& spans, double reference, Formatter format);

}  // namespace allocswap
