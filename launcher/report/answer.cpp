// The recommendation in words.
#include "launcher/report/comparison.h"
#include "support/escape.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

std::string describe_gain(const Comparison& comparison, const Row& row) {
  const RunMetric& metric = comparison.metrics[0];
  const double speedup = comparison.speedup(row).value_or(Ratio{}).estimate;
  const Verdict verdict = comparison.verdict(row);
  if (verdict == Verdict::kSame)
    return row.variant.is_other_command ? "as fast as the baseline" : "as fast as stock";
  if (verdict == Verdict::kInconclusive) return "not measurably faster or slower";
  if (metric.unit == RunMetric::kPrinted) return cat(format_ratio(speedup), " as good on ", metric.name);
  return cat(format_ratio(speedup), " as fast (", format_percent(std::abs(1 - 1 / speedup)),
             speedup >= 1 ? " less time)" : " more time)");
}

std::string from_to(const Row& baseline, const Row& row, const RunMetric& metric) {
  const Formatter format = formatter_of(metric);
  return cat(" from ", format(baseline.typical(metric)), " to ", format(row.typical(metric)));
}

std::string describe_memory(const Comparison& comparison, const Row& row) {
  const auto against = [&](const RunMetric& metric) {
    return cat(metric.name, " ", format_bytes(row.typical(metric)), " against ",
               format_bytes(comparison.baseline().typical(metric)));
  };
  const bool shows_both = comparison.is_server || comparison.goal.aim == Knob::kMemory;
  return cat(shows_both ? cat(against(comparison.memory_metric()), " and ") : "", against(kPeakMemory));
}

std::string explain_gain(const Row& baseline, const Row& winner, const Recommendation::Causes& causes) {
  Strings reasons;
  if (causes.fewer_faults) reasons.push_back(cat("page faults fell", from_to(baseline, winner, kFaults)));
  if (causes.less_system_time)
    reasons.push_back(cat("system time fell", from_to(baseline, winner, kSystemTime)));
  if (causes.less_user_time) reasons.push_back(cat("user time fell", from_to(baseline, winner, kUserTime)));
  return cat(
      "Why: ",
      reasons.empty() ? "it spends less time waiting, for about the same CPU time" : join(reasons, "; "),
      ".");
}

std::string headline_of(const Comparison& comparison, const Recommendation& found) {
  const Row& choice = *found.choice;
  const auto stock = [](const auto&... why) { return cat("Recommended: stock. ", why...); };
  switch (found.kind) {
    case Recommendation::kProven:
      return cat("Recommended: ", choice.variant.name, ", ", describe_gain(comparison, choice), ", with ",
                 describe_memory(comparison, choice), ".");
    case Recommendation::kUnconfirmed:
      return cat("Best so far, unconfirmed: ", choice.variant.name,
                 ". Confirm it with the first line, and any options that you gave tune.");
    case Recommendation::kNothingMeasured:
      return "No round was completed, so there is nothing to recommend.";
    case Recommendation::kOnlyCommands:
      return "";
    case Recommendation::kTiedToAllocator:
      return stock(
          "The program is tied to its allocator, but 'allocswap tune' can search that one's settings.");
    case Recommendation::kNoBackendRan:
      return stock("No backend could be measured; the notes say why.");
    case Recommendation::kOverMemoryLimit:
      return stock("It is over --max-memory too, but nothing tried keeps within that.");
    case Recommendation::kGainCostsTooMuch:
      return stock("No gain in speed is worth what it costs in memory.");
    case Recommendation::kBarelyAllocates:
      return stock("This program barely allocates (", format_count(calls_per_second(choice)),
                   " calls a second), so no backend will help.");
    case Recommendation::kNoGainShown:
      return stock("No backend has been shown to beat it.");
    default:
      return stock("No backend beats it.");
  }
}

}  // namespace

std::string paste_line(const Variant& variant) {
  return cat(
      variant.spec.changes_nothing() ? "" : cat("allocswap --backend ", shell_quote(variant.name), " -- "),
      shell_join(variant.command));
}

Answer answer_of(const Comparison& comparison, const Recommendation& found) {
  Answer answer{{}, headline_of(comparison, found), {}};
  const auto say = [&](const auto&... parts) { answer.findings.push_back(cat(parts...)); };
  const Variant& choice = found.choice->variant;
  for (const Row& row : comparison.rows) {
    if (row.variant.is_other_command && !row.is_disqualified())
      say("'", row.variant.name, "' is ", describe_gain(comparison, row), ".");
  }
  if (found.fastest != nullptr && found.fastest != found.choice)
    say("Fastest: ", found.fastest->variant.name, ", ", describe_gain(comparison, *found.fastest), ", with ",
        describe_memory(comparison, *found.fastest), ".");
  if (found.leanest != nullptr && found.leanest != found.choice && !comparison.is_baseline(*found.leanest))
    say("Leanest: ", found.leanest->variant.name, ", with ", describe_memory(comparison, *found.leanest),
        ".");
  if (found.rounds_to_settle > 0) {
    const bool by_rounds = comparison.method.runs > 0;
    say("About ",
        by_rounds ? plural(std::llround(found.rounds_to_settle), "round")
                  : format_duration(found.rounds_to_settle * comparison.seconds_per_round),
        " more would settle the inconclusive rows: raise ", by_rounds ? "--runs" : "--budget",
        ", or loosen --precision.");
  }
  if (found.huge_pages_are_costly)
    say("Huge pages cut the faults but raised system time: here they are slow to come by, as on a VM that "
        "returns free memory to its host.");
  if (found.may_gain_less_after_a_pause)
    say("This VM returns idle memory to its host, so huge pages may gain less in a run that follows a pause. "
        "To time such runs, use --prepare 'sleep 5'.");
  if (found.makes_many_library_calls)
    say("This program makes many calls through the PLT: add --direct to try binding them at load time.");
  if (found.causes) say(explain_gain(comparison.baseline(), *found.choice, *found.causes));
  if (comparison.is_baseline(*found.choice)) return answer;
  if (found.kind == Recommendation::kUnconfirmed)
    answer.commands = {
        cat("allocswap compare --backend ", shell_quote(choice.name), " -- ", shell_join(choice.command))};
  answer.commands.push_back(paste_line(choice));
  if (comparison.candidates_tried && !choice.spec.direct)
    answer.commands.push_back(cat("allocswap env --backend ", shell_quote(choice.name)));
  return answer;
}

}  // namespace allocswap
