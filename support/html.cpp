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
constexpr double kLetterWidth = 7.8, kLineHeight = 15;
constexpr size_t kLongestLabel = 28;
constexpr const char* kMarkedColour = "#1e9e5a";

const char* colour(size_t index) {
  static constexpr std::array kColours{"#7a7a7a", "#2b7bd6", "#e8730c", "#d6336c", "#8e5bd0",
                                       "#0aa6b8", "#b59a00", "#a0522d", "#ef8fc0"};
  return kColours[index % kColours.size()];
}

// With the colours, they repeat only after 72 lines.
const char* dashes(size_t index) {
  static constexpr std::array kDashes{"none", "7 3", "2 2", "9 2 2 2", "4 5", "14 3", "1 5", "7 2 1 2 1 2"};
  return kDashes[index % kDashes.size()];
}

std::string label_for(const std::string& name, bool is_marked) {
  return cat(is_marked ? "★ " : "", shorten(name, kLongestLabel));
}
double width_of(const std::string& label) { return kLetterWidth * static_cast<double>(display_width(label)); }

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

std::string svg_text(double x, double y, const char* anchor, std::string_view text, bool is_marked = false) {
  return StrFormat(R"(<text x="%.1f" y="%.1f" text-anchor="%s"%s>%s</text>)", x, y, anchor,
                   is_marked ? R"( class="marked")" : "", escape_html(text));
}

std::string svg_line(const char* kind, double x1, double y1, double x2, double y2) {
  return StrFormat(R"(<path class="%s" d="M%.1f %.1fL%.1f %.1f"/>)", kind, x1, y1, x2, y2);
}

std::string svg_dot(double x, double y, double radius, const char* fill, std::string_view title) {
  return StrFormat(R"(<circle cx="%.1f" cy="%.1f" r="%.1f" fill="%s"><title>%s</title></circle>)", x, y,
                   radius, fill, escape_html(title));
}

std::string svg(double height, std::string_view content) {
  return cat(
      StrFormat(R"(<div class="figures"><svg role="img" viewBox="0 0 %.0f %.0f">)", kChartWidth, height),
      content, "</svg></div>\n");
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

std::string html_command(std::string_view line) {
  return cat(
      "<div class=\"command\"><pre>", escape_html(line), "</pre>",
      // A page that comes over plain HTTP has no clipboard.
      R"html(<button onclick="getSelection().selectAllChildren(this.previousSibling); this.textContent = 'Selected: press Ctrl+C'; )html"
      R"html(navigator.clipboard?.writeText(this.previousSibling.textContent).then(() => this.textContent = 'Copied', () => {})">Copy</button>)html",
      "</div>");
}

std::string html_section(std::string_view title, std::string_view content, std::string_view caption) {
  return cat("<section><h2>", escape_html(title), "</h2>", content, "<p class=\"caption\">",
             escape_html(caption), "</p></section>");
}

std::string xy_chart(std::vector<Series> series, Axis x, Axis y, Marks marks) {
  constexpr double kLeft = 70, kTop = 26;
  for (size_t band = 1; marks == Marks::kBands && band < series.size() && !series[band].is_line; ++band) {
    for (size_t index = 0; index < series[band].points.size(); ++index)
      series[band].points[index].second += series[band - 1].points.at(index).second;
  }
  std::vector<double> xs, ys;
  std::vector<const Series*> drawn;
  double label_width = 0;
  for (const Series& one : series) {
    for (const auto& [point_x, point_y] : one.points) {
      xs.push_back(point_x);
      ys.push_back(point_y);
    }
    if (!one.points.empty()) drawn.push_back(&one);
    label_width = std::max(label_width, width_of(label_for(one.name, one.is_marked)));
  }
  if (drawn.empty()) return "<p>No samples: the run was too short, or was not watched over time.</p>";
  const double key_width = marks == Marks::kDots ? 8 : 28;
  const double right = kChartWidth - label_width - 32 - key_width;
  const double bottom = std::max(250.0, kTop + kLineHeight * static_cast<double>(drawn.size()));
  const auto scale_for = [&](const std::vector<double>& values, const Axis& axis, double first, double last) {
    const auto [low, high] = std::minmax_element(values.begin(), values.end());
    // Differences of a few percent must not look large.
    const double room = marks == Marks::kDots ? 0.03 * *high : 0;
    return Scale(marks == Marks::kDots ? std::max(*low - room, 0.0) : 0, *high + room, first, last,
                 axis.format == format_bytes);
  };
  const Scale to_x = scale_for(xs, x, kLeft, right);
  const Scale to_y = scale_for(ys, y, bottom, kTop);
  std::string content =
      svg_text((kLeft + right) / 2, bottom + 36, "middle", x.title) + svg_text(kLeft, 12, "start", y.title);
  for (const double tick : to_x.ticks())
    content += svg_text(to_x(tick), bottom + 17, "middle", x.format(tick));
  for (const double tick : to_y.ticks())
    content += svg_line("grid", kLeft, to_y(tick), right, to_y(tick)) +
               svg_text(kLeft - 6, to_y(tick) + 4, "end", y.format(tick));
  // Labels go down the right side in the order of their points, each as near its point as the others allow.
  // A band is filled down to the axis, and those below are drawn over it.
  if (marks == Marks::kBands) std::reverse(drawn.begin(), drawn.end());
  std::stable_sort(drawn.begin(), drawn.end(), [](const Series* left, const Series* other) {
    return left->points.back().second > other->points.back().second;
  });
  double label_y = kTop - kLineHeight;
  std::string above_bands;
  for (auto left = static_cast<double>(drawn.size()); const Series* one : drawn) {
    const char* paint = one->is_marked ? kMarkedColour : colour(one - series.data());
    const auto [last_x, last_y] = one->points.back();
    label_y = std::min(std::max(to_y(last_y), label_y + kLineHeight), bottom - kLineHeight * --left);
    const auto line_through = [&](const std::string& points) {
      return StrFormat(
          R"(<polyline fill="none" stroke-width="%.1f" stroke="%s" stroke-dasharray="%s" points="%s"/>)",
          one->is_marked ? 3 : 1.6, paint, dashes(one - series.data()), points);
    };
    std::string path;
    for (const auto& [point_x, point_y] : one->points)
      path += StrFormat("%.1f,%.1f ", to_x(point_x), to_y(point_y));
    const bool is_line = marks == Marks::kLines || one->is_line;
    if (marks == Marks::kBands && !is_line) {
      content += StrFormat(R"(<polygon fill="%s" points="%.1f,%.1f %s%.1f,%.1f"/>)", paint,
                           to_x(one->points[0].first), bottom, path, to_x(last_x), bottom);
    } else {
      above_bands += cat(line_through(path), svg_dot(to_x(last_x), to_y(last_y),
                                                     is_line          ? 2
                                                     : one->is_marked ? 7
                                                                      : 4.5,
                                                     paint, one->name));
    }
    above_bands += cat(svg_line("leader", to_x(last_x), to_y(last_y), right + 18, label_y),
                       is_line ? line_through(StrFormat("%.1f,%.1f %.1f,%.1f", right + 18, label_y,
                                                        right + 18 + key_width, label_y))
                               : svg_dot(right + 14 + key_width, label_y, 3.5, paint, one->name),
                       svg_text(right + 22 + key_width, label_y + 4, "start",
                                label_for(one->name, one->is_marked), one->is_marked));
  }
  return svg(
      bottom + 42,
      cat(content, above_bands,
          StrFormat(
              R"(<rect class="plot" x="%.1f" y="%.1f" width="%.1f" height="%.1f" data-right="%g" data-top="%g"/>)",
              kLeft, kTop, right - kLeft, bottom - kTop, to_x.ticks().back(), to_y.ticks().back())));
}

std::string span_chart(const std::vector<Span>& spans, double reference, Formatter format) {
  constexpr double kRow = 20;
  double low = reference;
  double high = reference;
  double label_width = 0;
  for (const Span& span : spans) {
    low = std::min(low, span.low);
    high = std::max(high, span.high);
    label_width = std::max(label_width, width_of(label_for(span.label, span.is_marked)));
  }
  const double left = 16 + label_width;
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
    content += svg_text(left - 10, middle + 4, "end", label_for(span.label, span.is_marked), span.is_marked);
    const char* paint = span.is_marked ? kMarkedColour : span.is_faint ? "#2b7bd666" : colour(1);
    if (span.is_unbounded) content += svg_line("unbounded", left, middle, kChartWidth - 60, middle);
    content += StrFormat(R"(<rect x="%.1f" y="%.1f" width="%.1f" height="%.0f" fill="%s"/>)", to_x(span.low),
                         middle - thickness / 2, to_x(span.high) - to_x(span.low), thickness, paint);
    if (span.mark)
      content += svg_dot(to_x(*span.mark), middle, 4.5, span.is_unbounded ? "#2b7bd633" : paint, span.note);
    content += svg_text((span.is_unbounded ? kChartWidth - 60 : to_x(span.high)) + 8, middle + 4, "start",
                        span.note);
    middle += kRow;
  }
  return svg(bottom + 22, content);
}

}  // namespace allocswap
