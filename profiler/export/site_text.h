// A site and its figures as text.
#pragma once

#include "profiler/analysis/hot_spots.h"
#include "support/terminal.h"

namespace allocswap {

std::string format_amount(const SiteMetric& metric, double value, bool with_sign = false);
// "±3%", or nothing.
std::string error_bar(const Estimate& estimate);
// "1.20 MiB ±3%"
std::string with_error_bar(const Estimate& bytes);
// "load < main", or where stacks part, "load < get 70%, put 30%".
std::string callers_with_shares(const HotSpot& spot);
// For a sentence: those that carry most, and then the shares.
std::string callers_in_words(const HotSpot& spot);
// "parse (reader.c:12)", or "handle (app.py:7) via loads (json.py:346)".
std::string site_name(const HotSpot& spot);
// The same without its title.
std::string after_title(const HotSpot& spot);
// With its callers, in the room that the other columns leave.
std::string site_cell(const HotSpot& spot, const Style& style, size_t figures_width);

}  // namespace allocswap
