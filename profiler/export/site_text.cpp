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

std::string with_error_bar(const Estimate& bytes) {
  const std::string bar = error_bar(bytes);
  return cat(format_bytes(bytes.value), bar.empty() ? "" : " ", bar);
}

std::string callers_with_shares(const HotSpot& spot) {
  if (spot.fork.empty()) return join(spot.callers, " < ");
  Strings steps(spot.callers.begin(), spot.callers.begin() + spot.common_callers), shares;
  for (const auto& [function, share] : spot.fork)
    shares.push_back(cat(function, " ", format_fixed(100 * share, 0), "%"));
  steps.push_back(join(shares, ", "));
  return join(steps, " < ");
}

std::string callers_in_words(const HotSpot& spot) {
  constexpr size_t kMostTold = 6;
  if (!spot.fork.empty() && spot.common_callers == spot.callers.size() && spot.callers.size() < kMostTold)
    return callers_with_shares(spot);
  Strings steps(spot.callers.begin(), spot.callers.begin() + std::min(spot.callers.size(), kMostTold));
  if (!spot.fork.empty() && spot.common_callers < steps.size())
    steps[spot.common_callers] += cat(" (", format_fixed(100 * spot.fork[0].share, 0), "%)");
  return join(steps, " < ");
}

std::string site_name(const HotSpot& spot) {
  return cat(spot.function, spot.place.empty() ? "" : cat(" (", spot.place, ")"));
}

std::string site_cell(const HotSpot& spot, const Style& style, size_t figures_width) {
  const size_t width = style.is_terminal ? std::max(style.width, figures_width + 20) - figures_width : 120;
  const std::string head = shorten(printable(spot.function), width);
  std::string tail = spot.place.empty() ? "" : cat(" (", spot.place, ")");
  if (const std::string callers = callers_with_shares(spot); !callers.empty()) tail += cat(" < ", callers);
  const size_t room = width - display_width(head);
  return room < 8 ? head : cat(head, style.dim(shorten(printable(tail), room)));
}

}  // namespace allocswap
