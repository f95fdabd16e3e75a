#include "support/html.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <absl/strings/str_format.h>

#include "support/escape.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

using absl::StrFormat;

constexpr const char* kPageStyle =
#include "page.css.inc"
    ;
constexpr double kChartWidth = 600;

const char* colour(size_t index) {
  static constexpr std::array kColours{"#7a7a7a", "#2b7bd6", "#e8730c", "#1e9e5a", "#d6336c",
                                       "#8e5bd0", "#0aa6b8", "#b59a00", "#a0522d", "#ef8fc0"};
  return kColours[index % kColours.size()];
}

// Maps values to pixels, with its ends on round numbers.
class Scale {
 public:
  Scale(double low, double high, double first_pixel, double last_pixel, bool binary)
      : first_(first_pixel), last_(last_pixel) {
    const double rough = std::isnormal(high - low) ? (high - low) / 4 : 1;
    const double power = std::pow(10, std::floor(std::log10(rough)));
    step_ = binary ? std::exp2(std::ceil(std::log2(rough)))
                   : power * (rough <= power       ? 1
                              : rough <= 2 * power ? 2
                              : rough <= 5 * power ? 5
                                                   : 10);
    low_ = std::floor(low / step_) * step_;
    steps_ = std::clamp(std::ceil((high - low_) / step_), 1.0, 8.0);
  }

  double operator()(double value) const {
    return first_ + (value - low_) / (steps_ * step_) * (last_ - first_);
  }
  [[nodiscard]] std::vector<double> ticks() const {
    std::vector<double> values;
    for (int index = 0; index <= steps_; ++index) values.push_back(low_ + index * step_);
    return values;
  }

 private:
  double first_, last_, step_, low_, steps_;
};

std::string svg_text(double x, double y, const char* anchor, std::string_view text) {
  return StrFormat(R"(<text x="%.1f" y="%.1f" text-anchor="%s">%s</text>)", x, y, anchor, escape_html(text));
}

std::string svg_line(const char* kind, double x1, double y1, double x2, double y2) {
  return StrFormat(R"(<path class="%s" d="M%.1f %.1fL%.1f %.1f"/>)", kind, x1, y1, x2, y2);
}

std::string svg_dot(double x, double y, double radius, const char* fill, std::string_view title) {
  return StrFormat(R"(<circle cx="%.1f" cy="%.1f" r="%.1f" fill="%s"><title>%s</title></circle>)", x, y,
                   radius, fill, escape_html(title));
}

std::string svg(double height, std::string_view content) {
  return cat(StrFormat(R"(<svg role="img" viewBox="0 0 %.0f %.0f">)", kChartWidth, height), content,
             "</svg>\n");
}

}  // namespace

std::string html_page(std::string_view title, std::string_view body) {
  return cat(
      R"(<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">)",
      R"(<meta name="viewport" content="width=device-width, initial-scale=1">)",
      R"(<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">)",
      "<title>", escape_html(title), "</title><style>", kPageStyle, "</style></head><body><h1>",
      escape_html(title), "</h1>\n", body, "</body></html>\n");
}

std::string html_paragraphs(const Strings& sentences) {
  std::string html;
  for (const std::string& sentence : sentences) html += cat("<p>", escape_html(sentence), "</p>\n");
  return html;
}

std::string xy_chart(const std::vector<Series>& series, Axis x, Axis y, Marks marks) {
  constexpr double kLeft = 70, kRight = kChartWidth - 35, kTop = 26, kBottom = 250;
  double most_x = 0;
  double most_y = 0;
  for (const Series& one : series) {
    for (const auto& [point_x, point_y] : one.points) {
      most_x = std::max(most_x, point_x);
      most_y = std::max(most_y, point_y);
    }
  }
  if (most_y <= 0) return "<p>No samples: the run was too short, or was not watched over time.</p>";
  const Scale to_x(0, most_x, kLeft, kRight, x.format == format_bytes);
  const Scale to_y(0, most_y, kBottom, kTop, y.format == format_bytes);
  std::string content =
      svg_text((kLeft + kRight) / 2, kBottom + 36, "middle", x.title) + svg_text(kLeft, 12, "start", y.title);
  for (const double tick : to_x.ticks())
    content += svg_text(to_x(tick), kBottom + 17, "middle", x.format(tick));
  for (const double tick : to_y.ticks()) {
    content += svg_line("grid", kLeft, to_y(tick), kRight, to_y(tick)) +
               svg_text(kLeft - 6, to_y(tick) + 4, "end", y.format(tick));
  }
  std::string legend = R"(<p class="legend">)";
  for (size_t index = 0; index < series.size(); ++index) {
    std::string path;
    for (const auto& [point_x, point_y] : series[index].points) {
      path += StrFormat("%.1f,%.1f ", to_x(point_x), to_y(point_y));
      if (marks == Marks::kDots)
        content += svg_dot(to_x(point_x), to_y(point_y), 5, colour(index), series[index].name);
    }
    if (marks == Marks::kLines)
      content += cat(R"(<polyline fill="none" stroke-width="1.8" stroke=")", colour(index), R"(" points=")",
                     path, "\"/>");
    legend += cat(R"(<span><b style="color:)", colour(index), "\">●</b> ", escape_html(series[index].name),
                  "</span>");
  }
  return cat(svg(kBottom + 42, content), legend, "</p>");
}

std::string span_chart(const std::vector<Span>& spans, double reference, Formatter format) {
  constexpr double kRow = 20;
  constexpr size_t kLongestLabel = 32;
  double low = reference;
  double high = reference;
  size_t label_width = 0;
  for (const Span& span : spans) {
    low = std::min(low, span.low);
    high = std::max(high, span.high);
    label_width = std::max(label_width, std::min(display_width(span.label), kLongestLabel));
  }
  const double left = 16 + 7 * static_cast<double>(label_width);
  const double bottom = kRow * static_cast<double>(spans.size());
  const Scale to_x(low, high, left, kChartWidth - 60, false);
  std::string content = svg_line("reference", to_x(reference), 0, to_x(reference), bottom);
  for (const double tick : to_x.ticks()) {
    content += svg_line("grid", to_x(tick), 0, to_x(tick), bottom) +
               svg_text(to_x(tick), bottom + 15, "middle", format(tick));
  }
  double middle = kRow / 2;
  for (const Span& span : spans) {
    const double thickness = span.mark ? 4 : 13;
    content += svg_text(left - 10, middle + 4, "end", shorten(span.label, kLongestLabel));
    content += StrFormat(R"(<rect x="%.1f" y="%.1f" width="%.1f" height="%.0f" fill="%s"/>)", to_x(span.low),
                         middle - thickness / 2, to_x(span.high) - to_x(span.low), thickness, colour(1));
    if (span.mark) content += svg_dot(to_x(*span.mark), middle, 4.5, colour(1), span.note);
    content += svg_text(to_x(span.high) + 8, middle + 4, "start", span.note);
    middle += kRow;
  }
  return svg(bottom + 22, content);
}

}  // namespace allocswap
