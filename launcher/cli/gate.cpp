#include "launcher/cli/gate.h"

#include <algorithm>
#include <set>

#include "launcher/cli/options.h"
#include "launcher/measure/limits.h"
#include "launcher/measure/rest.h"
#include "launcher/report/comparison.h"
#include "support/error.h"
#include "support/terminal.h"

namespace allocswap {
namespace {

// A verdict counts whether it is that of the table or of the JSON.
void find_verdicts(const std::vector<Verdict>& failing, const Comparison& comparison,
                   const std::string& where, std::set<std::string>& found) {
  for (const Row& row : comparison.rows) {
    const auto look_at = [&](Verdict verdict, std::string_view how) {
      if (contains(failing, verdict))
        found.insert(cat(row.variant.name, " has the verdict '", name_of(verdict), "'", how,
                         row.is_disqualified() ? "" : where));
    };
    look_at(reported_verdict(comparison, row, comparison.goal_metric()), "");
    look_at(reported_verdict(comparison, row, comparison.traits.metrics[0]), "");
    if (rested_speedup(row, comparison).value_or(Ratio{}).high < 1)
      look_at(Verdict::kSlower, " after a rest");
    if (!comparison.is_baseline(row) && tail_of(row, comparison).is_over_limit)
      look_at(Verdict::kSlower, " in its latency");
  }
}

}  // namespace

// The table says "better" and "worse" of a figure that is no time.
void add_verdicts(const std::string& list, std::vector<Verdict>& verdicts) {
  const std::array all{Verdict::kFailed, Verdict::kOutputDiffers, Verdict::kNotSwapped,
                       Verdict::kSlower, Verdict::kInconclusive,  Verdict::kSame,
                       Verdict::kFaster};
  Strings names;
  for (const Verdict verdict : all) names.emplace_back(name_of(verdict));
  for (const std::string& name :
       choose_failures(list, names, "a verdict", {{"worse", "slower"}, {"better", "faster"}}))
    verdicts.push_back(all[std::find(names.begin(), names.end(), name) - names.begin()]);
}

int apply_gate(const std::vector<Verdict>& failing, const Comparison& comparison) {
  if (failing.empty()) return 0;
  std::set<std::string> found;
  find_verdicts(failing, comparison, "", found);
  for (size_t input = 0; input < comparison.inputs.size(); ++input)
    find_verdicts(failing, comparison.on_input(input), cat(" with ", name_of_input(comparison.inputs[input])),
                  found);
  for (const std::string& line : found) warn(cat("--fail-on: ", line));
  if (!found.empty()) return 1;
  Strings untried;
  for (const Row& row : comparison.rows) {
    if (row.runs.empty() && !row.is_disqualified()) untried.push_back(row.variant.name);
  }
  if (!untried.empty())
    fail("--fail-on: the budget left no verdict on ", join(untried, ", "),
         "; give a larger --budget, or --runs");
  return 0;
}

}  // namespace allocswap
