// Why a row is not recommended, in words.
#include <algorithm>

#include "launcher/measure/limits.h"
#include "launcher/measure/rest.h"
#include "launcher/report/comparison.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

struct Wording {
  const char *name, *note, *headline;
};

// In the order of Objection::Kind.
constexpr std::array<Wording, 8> kWordings{{
    {"memory", "over --max-memory", "What gains here needs more memory than --max-memory allows."},
    {"slowdown", "over --max-slowdown", "What saves memory is slower than --max-slowdown allows."},
    {"throughput", "loses throughput", "What gains here loses throughput."},
    {"latency", "over --max-latency", "What gains here makes requests wait too long."},
    {"input", "loses on an input", "What gains on one input loses on another."},
    {"rest", "loses after a rest", "Here, a swap gains only when runs follow back to back."},
    {"not-rested", "no time to try it after a rest",
     "Huge pages gain back to back, but there was no time to try them after a rest."},
    {"no-effect", "a modifier had no effect", ""},
}};

std::string describe_tail(const Row& row, const Comparison& comparison) {
  const RunMetric& metric = *find_metric(comparison.traits.metrics, kLatencyName);
  const Formatter format = formatter_of(metric);
  const Goal& goal = comparison.goal;
  return cat("its ", metric.title.empty() ? metric.name : metric.title, " is ", format(row.typical(metric)),
             " against ", format(row.partners_as_row().typical(metric)), ", and --max-latency allows ",
             std::isinf(goal.max_latency_seconds) ? cat(format_percent(goal.max_latency_growth), " more")
                                                  : format_duration(goal.max_latency_seconds));
}

Rejected rejection_of(const Trial& trial, bool was_finalist) {
  if (trial.objection)
    return {trial, kWordings[trial.objection->kind].name, kWordings[trial.objection->kind].note};
  return {trial, "behind",
          was_finalist ? "not shown to be better, on fresh rounds" : "not ahead in the screen"};
}

}  // namespace

std::string describe(const Objection& objection, const Row& row, const Comparison& comparison) {
  switch (objection.kind) {
    case Objection::kMemory:
      return "its peak is over --max-memory";
    case Objection::kSlowdown:
      return cat("it is more than ", format_percent(comparison.goal.max_slowdown),
                 " slower, which --max-slowdown can allow");
    case Objection::kRate:
      return cat("its ", comparison.traits.rate->name,
                 " is worse: ", format_ratio(comparison.apparent_gain(row, *comparison.traits.rate)),
                 " as good as stock's");
    case Objection::kLatency:
      return describe_tail(row, comparison);
    case Objection::kInput:
      return cat("it loses with ", name_of_input(comparison.inputs[objection.input]));
    case Objection::kRest:
      return cat("after a rest it loses to ",
                 rested_gain(row, comparison) < 0 || !comparison.inputs.empty()
                     ? "stock"
                     : "its own allocator without huge pages",
                 comparison.inputs.empty() ? "" : " or to small pages, on some input",
                 comparison.method.rest ? "" : "; if the command really runs back to back, give --rest 0");
    case Objection::kNotRested:
      return "there was no time to try it after a rest, when huge pages can be slow to come by; give a "
             "larger --budget, or --rest 0 if the command really runs back to back";
    default:
      return cat("in effect it is ", comparison.spec_in_effect(row).text());
  }
}

std::string headline_for(const Objection& objection) { return kWordings[objection.kind].headline; }

std::string describe_rested(const Row& row, const Comparison& comparison) {
  if (row.rested_runs.empty()) return "";
  const auto ratio = rested_speedup(row, comparison);
  const double estimate = ratio ? ratio->estimate : std::exp(rested_gain(row, comparison));
  return cat("After a rest of ", format_duration(length_of_rest(comparison)), " it is ",
             format_ratio(estimate), " as ",
             comparison.traits.metrics[0].name == kTime.name ? "fast" : "good", " as stock (",
             plural(row.rested_runs.size(), "round"),
             ratio && ratio->high < 2 * ratio->low
                 ? cat("; ", format_confidence(ratio->confidence), " interval ", format_fixed(ratio->low, 2),
                       " to ", format_fixed(ratio->high, 2))
                 : ", so only roughly",
             ").");
}

std::vector<Rejected> rejected_by_search(const Comparison& comparison, const Recommendation& found) {
  std::vector<Rejected> all;
  Strings listed{found.choice->variant.name};
  for (const Row& row : comparison.rows) {
    if (&row == found.choice || comparison.is_baseline(row) || (row.runs.empty() && !row.is_disqualified()))
      continue;
    listed.push_back(row.variant.name);
    if (row.is_disqualified()) {
      const char* verdict = name_of(comparison.verdict(row));
      all.push_back({{row.variant.name, 0, NAN, NAN, {}}, verdict, verdict});
    } else {
      all.push_back(rejection_of(
          {row.variant.name, row.runs.size(), comparison.apparent_gain(row, comparison.goal_metric()),
           row.typical(kPeakMemory), final_objection(row, comparison)},
          true));
    }
  }
  for (const Trial& trial : comparison.trials) {
    if (!contains(listed, trial.name)) all.push_back(rejection_of(trial, false));
  }
  return all;
}

}  // namespace allocswap
