#include "profiler/export/site_text.h"

#include <algorithm>
#include <cmath>

#include "support/escape.h"
#include "support/quantity.h"

namespace allocswap {

std::string format_amount(const SiteMetric& metric, double value, bool with_sign) {
  return cat(with_sign && value >= 0.5 ? "+" : "",
             metric.is_bytes ? format_bytes(value) : format_count(value));
}

std::string error_bar(const Estimate& estimate) {
  if (estimate.variance <= 0 || estimate.value == 0) return "";
  return cat(
      "±",
      format_fixed(std::clamp(std::ceil(100 * estimate.margin() / std::abs(estimate.value)), 1.0, 999.0), 0),
      "%");
}

std::string site_name(const HotSpot& spot) {
  return cat(spot.function, spot.place.empty() ? "" : cat(" (", spot.place, ")"));
}

std::string site_cell(const HotSpot& spot, const Style& style, size_t figures_width) {
  const size_t width = style.is_terminal ? std::max(style.width, figures_width + 20) - figures_width : 120;
  const std::string head = shorten(printable(spot.function), width);
  std::string tail = spot.place.empty() ? "" : cat(" (", spot.place, ")");
  for (const std::string& caller : spot.callers) tail += cat(" < ", caller);
  const size_t room = width - display_width(head);
  return room < 8 ? head : cat(head, style.dim(shorten(printable(tail), room)));
}

}  // namespace allocswap
