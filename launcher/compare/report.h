// A comparison in each output format.
#pragma once

#include "launcher/compare/advice.h"
#include "support/table.h"

namespace allocswap {

std::string comparison_text(const Comparison& comparison, const Advice& advice, const Style& style);
std::string comparison_markdown(const Comparison& comparison, const Advice& advice);
std::string comparison_html(const Comparison& comparison, const Advice& advice);
std::string comparison_json(const Comparison& comparison, const Advice& advice);
std::string comparison_csv(const Comparison& comparison, const Advice& advice);

// The parts that the formats for people share. Names are cut to `name_width`.
std::vector<Table> comparison_tables(const Comparison& comparison, const Style& style, size_t name_width);
// The schedule, the allocation summary, and what went wrong with any row.
Strings comparison_remarks(const Comparison& comparison);
// The row's last run, for a server. Otherwise null.
const MemoryHistory* history_of(const Row& row);
// In most of its runs.
bool is_still_growing(const Row& row);

}  // namespace allocswap
