// A comparison in each output format.
#pragma once

#include "launcher/measure/recommendation.h"
#include "launcher/report/sheet.h"
#include "launcher/workload/run_checker.h"

namespace allocswap {

std::string comparison_text(const Comparison& comparison, const Style& style);
std::string comparison_markdown(const Comparison& comparison);
std::string comparison_html(const Comparison& comparison);
Json comparison_json(const Comparison& comparison);
std::string comparison_csv(const Comparison& comparison);

// What is said before, during and in place of a report.
std::string opening_line(const Comparison& comparison);
std::string plan_line(const Comparison& comparison);
std::string progress_line(const Comparison& comparison, double seconds_left, const Row* lone);
std::string describe(const BaselineFailed& failed, const Comparison& comparison);
std::string describe(const FirstRunDiffers& runs, const Comparison& comparison);

// From here on, the parts that the formats share.

inline bool is_soak(const Comparison& comparison) {
  return comparison.traits.server && comparison.traits.server->loads.soak > 0;
}
inline bool has_own_ports(const Comparison& comparison) {
  return comparison.traits.server && comparison.traits.server->has_own_ports;
}
inline bool is_side_by_side(const Comparison& comparison) {
  return comparison.traits.server && comparison.traits.server->are_together;
}

Sheet sheet_of(const Comparison& comparison, const Style& style, size_t name_width,
               bool with_sparklines = true);
Answer answer_of(const Comparison& comparison, const Recommendation& found);
// The shell line that runs the variant.
std::string paste_line(const Variant& variant);

// Why the row is not recommended, as a clause.
std::string describe(const Objection& objection, const Row& row, const Comparison& comparison);
// The same as a whole answer, where it is why stock is recommended.
std::string headline_for(const Objection& objection);
// Empty for a row with no rested round.
std::string describe_rested(const Row& row, const Comparison& comparison);

// A spec that a search has tried and not chosen.
struct Rejected {
  Trial trial;
  const char* reason;  // As in the JSON.
  const char* note;
};
std::vector<Rejected> rejected_by_search(const Comparison& comparison, const Recommendation& found);

// The schedule, the allocation summary, the notes, and what went wrong with any row.
std::vector<Remark> remarks_on(const Comparison& comparison);
Strings notes_on(const Comparison& comparison);
std::string note_on(const Row& row);
std::string note_on_partial_profile(const Row& row, const RunFailure& failure);
std::string describe_schedule(const Comparison& comparison);
const char* name_of(Schedule schedule);

// Names are cut to `name_width`.
std::vector<Table> comparison_tables(const Comparison& comparison, const Row* winner, const Style& style,
                                     size_t name_width, bool with_sparklines = true);
using Formatter = std::string (*)(double value);
Formatter formatter_of(const RunMetric& metric);
// The row's last run, for a server. Otherwise null.
const MemoryHistory* history_of(const Row& row);

}  // namespace allocswap
