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
  const auto& [names, fork, common] = spot.callers_of_title();
  if (fork.empty()) return join(names, " < ");
  Strings steps(names.begin(), names.begin() + common), shares;
  for (const auto& [function, share] : fork)
    shares.push_back(cat(function, " ", format_fixed(100 * share, 0), "%"));
  steps.push_back(join(shares, ", "));
  return join(steps, " < ");
}

std::string callers_in_words(const HotSpot& spot) {
  constexpr size_t kMostTold = 6;
  const auto& [names, fork, common] = spot.callers_of_title();
  if (!fork.empty() && common == names.size() && names.size() < kMostTold) return callers_with_shares(spot);
  Strings steps(names.begin(), names.begin() + std::min(names.size(), kMostTold));
  if (!fork.empty() && common < steps.size())
    steps[common] += cat(" (", format_fixed(100 * fork[0].share, 0), "%)");
  return join(steps, " < ");
}

std::string after_title(const HotSpot& spot) {
  const auto in_brackets = [](const std::string& place) {
    return place.empty() ? "" : cat(" (", place, ")");
  };
  return cat(spot.own ? cat(in_brackets(spot.own->place), " via ", spot.function) : "",
             in_brackets(spot.place));
}

std::string site_name(const HotSpot& spot) { return spot.title() + after_title(spot); }

std::string site_cell(const HotSpot& spot, const Style& style, size_t figures_width) {
  const size_t width = style.is_terminal ? std::max(style.width, figures_width + 20) - figures_width : 120;
  const std::string head = shorten(printable(spot.title()), width);
  std::string tail = after_title(spot);
  if (const std::string callers = callers_with_shares(spot); !callers.empty()) tail += cat(" < ", callers);
  const size_t room = width - display_width(head);
  return room < 8 ? head : cat(head, style.dim(shorten(printable(tail), room)));
}

}  // namespace allocswap
