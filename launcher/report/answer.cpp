// The recommendation in words.
#include <algorithm>

#include "launcher/measure/limits.h"
#include "launcher/report/comparison.h"
#include "support/escape.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

// As --budget takes it, rounded up.
std::string budget_option(double seconds) {
  const auto [unit, letter] = seconds > 7200  ? std::pair{3600.0, "h"}
                              : seconds > 100 ? std::pair{60.0, "m"}
                                              : std::pair{1.0, "s"};
  return cat("--budget ", format_fixed(std::ceil(seconds / unit), 0), letter);
}

std::string describe_gain(const Comparison& comparison, const Row& row) {
  const RunMetric& metric = comparison.traits.metrics[0];
  const Ratio gain = comparison.speedup(row).value_or(Ratio{});
  const Verdict verdict = comparison.verdict(row);
  const char* other = row.variant.is_other_command ? "the baseline" : "stock";
  const bool is_cpu = is_server_cpu(metric);
  const bool is_speed = is_cpu || metric.name == kTime.name;
  std::string as_good = is_speed ? cat("as fast as ", other) : cat("as good as ", other, " on ", metric.name);
  if (row.log_ratios(metric).empty()) return "of unknown speed";
  if (!comparison.speedup(row))
    return cat(format_ratio(comparison.apparent_gain(row, metric)), " ", as_good,
               " in one round, which gives no verdict");
  if (verdict == Verdict::kSame) return as_good;
  const std::string interval = cat(format_confidence(gain.confidence), " interval ",
                                   format_fixed(gain.low, 2), " to ", format_fixed(gain.high, 2));
  if (verdict == Verdict::kInconclusive)
    return cat("not measurably ", is_speed ? "faster or slower" : "better or worse", " than ", other,
               gain.high > gain.low && gain.high < 10 ? cat(" (", interval, ")") : "");
  return cat(format_ratio(gain.estimate), " ", as_good, " (",
             is_speed ? cat(format_percent(std::abs(1 - 1 / gain.estimate)),
                            gain.estimate >= 1 ? " less " : " more ", metric.name, "; ")
                      : "",
             interval, ")");
}

std::string describe_row(const Comparison& comparison, const Row& row) {
  const auto against = [&](const RunMetric& metric) {
    return cat(metric.name, " ", format_bytes(row.typical(metric)), " against ",
               format_bytes(comparison.baseline().typical(metric)));
  };
  const auto saving = comparison.ratio(row, comparison.traits.memory);
  if (comparison.goal.aim == Knob::kMemory && saving && !row.is_still_rising()) {
    return cat("needs ", format_percent(std::abs(1 - 1 / saving->estimate)),
               saving->estimate >= 1 ? " less" : " more", " memory than stock (",
               against(comparison.traits.memory), ", ", against(kPeakMemory), "), and is ",
               describe_gain(comparison, row), ".");
  }
  if (row.is_still_rising() || comparison.baseline().is_still_rising())
    return cat("is ", describe_gain(comparison, row), ".");
  return cat("is ", describe_gain(comparison, row), row.rested_runs.empty() ? "" : " back to back", ", with ",
             comparison.traits.server ? cat(against(kHeldMemory), " and ") : "", against(kPeakMemory), ".");
}

std::string explain_gain(const Row& winner, const Recommendation::Causes& causes) {
  const Row baseline = winner.partners_as_row();
  Strings reasons;
  const auto fell = [&](bool did, const char* what, const RunMetric& metric) {
    const Formatter format = formatter_of(metric);
    if (did)
      reasons.push_back(
          cat(what, " fell from ", format(baseline.typical(metric)), " to ", format(winner.typical(metric))));
  };
  fell(causes.fewer_faults, "page faults", kFaults);
  fell(causes.less_system_time, "system time", kSystemTime);
  fell(causes.less_user_time, "user time", kUserTime);
  return cat(
      "Why: ",
      reasons.empty() ? "it spends less time waiting, for about the same CPU time" : join(reasons, "; "),
      ".");
}

std::string describe(const Pitfall& pitfall, const Comparison& comparison) {
  const char* metric = "judge it by a number that it prints, with --metric 'NAME:higher:REGEX'.";
  const std::string& log = comparison.baseline().lone ? comparison.baseline().lone->log : "";
  const std::string printed = log.empty() ? "" : cat(" It printed: ", shorten(last_lines(log, 1), 200));
  switch (pitfall.kind) {
    case Pitfall::kFixedLength:
      if (comparison.traits.server)
        return cat("Every load took about ", format_duration(pitfall.amount),
                   ", whatever the allocator, and did not say how much it got done. Give it a fixed amount "
                   "of work, use one of ",
                   join(known_load_tools(), ", "), ", or ", metric);
      return cat("Every run took about ", format_duration(pitfall.amount),
                 ", whatever the allocator. If that length is fixed, time shows nothing: ", metric);
    case Pitfall::kMostlyWaits:
      return cat("The command computes for only ", format_percent(pitfall.amount),
                 " of its time, and an allocator can speed up only that part. If another process does the "
                 "work, compare that one, with --load. If it runs for a fixed time, ",
                 metric);
    case Pitfall::kTooShort:
      return cat("A run takes only ", format_duration(pitfall.amount),
                 ", so this mostly times the start of a process. Give the command more work, and check that "
                 "it gets its input: stdin is empty without --input.",
                 printed);
    case Pitfall::kIdleServer:
      return cat("The server used almost no CPU time under the load. Check that the load reaches it",
                 has_own_ports(comparison) ? ", by {port} or {dir}." : ".");
    case Pitfall::kLeavesWork:
      return "The command leaves processes running when it ends. They were stopped, and their work was not "
             "timed: keep them in the foreground, or add 'wait'.";
    case Pitfall::kAlwaysFails:
      return cat("Every run ended with status ", pitfall.amount,
                 ", so this may time the way to an error, and not the work.", printed);
    default:
      return cat("Stock's last runs took ", format_ratio(pitfall.amount),
                 " as long as its first ones. If each run leaves something behind for the next, undo that "
                 "with --prepare.");
  }
}

std::string headline_of(const Comparison& comparison, const Recommendation& found) {
  const Row& choice = *found.choice;
  const auto stock = [](const auto&... why) { return cat("Recommended: stock. ", why...); };
  const bool for_memory = comparison.goal.aim == Knob::kMemory;
  switch (found.kind) {
    case Recommendation::kProven:
      return cat("Recommended: ", found.variant.name, ". It ", describe_row(comparison, choice));
    case Recommendation::kUnconfirmed:
      return cat("Best so far, unconfirmed: ", found.variant.name, ".");
    case Recommendation::kBudgetTooSmall:
      return cat("Nothing was compared: one round takes ",
                 format_duration(comparison.plan->seconds_per_round), ", and the budget of ",
                 format_duration(comparison.method.budget), " leaves no room for it.");
    case Recommendation::kNothingMeasured:
      return comparison.candidates_tried > 0 ? "Nothing was confirmed, and stock was still in the lead."
                                             : "No round was completed, so there is nothing to recommend.";
    case Recommendation::kOnlyCommands:
      return "";
    case Recommendation::kTiedToAllocator:
      return stock(
          "The program is tied to its allocator, but 'allocswap tune' can search that one's settings.");
    case Recommendation::kNoBackendRan:
      return stock("No backend could be measured; the notes below say why.");
    case Recommendation::kOneLook:
      return "No verdict: one round is only a look, and noise alone can move each figure by several percent.";
    case Recommendation::kFixedLength:
      return cat("No verdict on speed: the ", comparison.traits.server ? "load" : "command",
                 " seems to run for a fixed time.");
    case Recommendation::kMemoryStillRising:
      return "No verdict on memory: it was still rising when the loads ended.";
    case Recommendation::kOverMemoryLimit:
      return stock("It is over --max-memory too, but nothing tried keeps within that.");
    case Recommendation::kGainCostsTooMuch:
      for (const Row* row : found.best_on_goal != nullptr ? Rows{found.best_on_goal} : found.held_back) {
        if (const auto objection = final_objection(*row, comparison)) return stock(headline_for(*objection));
      }
      if (found.best_on_goal == nullptr || !found.best_on_goal->rested_runs.empty())
        return stock("No backend has been shown to be worth a swap, back to back and after a rest.");
      return stock("No gain in speed is worth what it costs in memory.");
    case Recommendation::kBarelyAllocates:
      return stock("This program barely allocates (", format_count(calls_per_second(choice)),
                   " calls a second), so no backend will help.");
    case Recommendation::kNoGainShown:
      return stock("No backend has been shown to beat it.");
    default:
      return stock(
          comparison.is_search ? "The best that the search found " : "Nothing ",
          comparison.is_search ? (for_memory ? "saves no" : "gains no") : (for_memory ? "saves" : "gains"),
          " more than ", format_percent(std::max(std::ceil(100 * (found.largest_gain - 1)), 1.0) / 100),
          " here.");
  }
}

std::string next_step(const Comparison& comparison, const Recommendation& found) {
  constexpr double kClearlyMore = 1.5;
  const Variant& choice = found.variant;
  // The plan's own figure may be below a budget that has just proved too small.
  const auto useful_budget = [&] {
    const double planned = comparison.plan->least_useful_seconds;
    return budget_option(planned > kClearlyMore * comparison.method.budget ? planned
                                                                           : 2 * comparison.method.budget);
  };
  if (found.kind == Recommendation::kBudgetTooSmall)
    return cat("Next: give it ", useful_budget(), " or more, or use a smaller input.");
  if (found.kind == Recommendation::kUnconfirmed)
    return cat("Next: confirm it with 'allocswap compare --backend ", choice.name,
               "', and any options that you gave here.");
  if (comparison.interrupted && found.kind != Recommendation::kProven) return "";
  if (found.memory_is_still_rising)
    return comparison.soak_line.empty()
               ? "Next: to see where memory settles, give the load more work, or write {port} for the port "
                 "and add --soak 5m."
               : "Next: a soak shows where memory settles. Give it as long as you can spare:";
  const bool is_unsettled = std::any_of(comparison.rows.begin(), comparison.rows.end(), [&](const Row& row) {
    return !row.runs.empty() && comparison.verdict(row, comparison.goal_metric()) == Verdict::kInconclusive;
  });
  if (comparison.traits.server && !has_own_ports(comparison) && is_unsettled &&
      (found.kind != Recommendation::kProven || found.unproven != nullptr))
    return "Next: --side-by-side settles far smaller differences in the same time. Write {port} for the "
           "port, and "
           "{dir} for the server's folder.";
  if (found.kind == Recommendation::kOneLook && is_soak(comparison))
    return "Next: for a verdict on speed, leave out --soak; for one on memory, give --goal memory.";
  if (found.kind == Recommendation::kOneLook)
    return cat("Next: for a verdict, ",
               comparison.method.runs > 0 ? "leave out --runs" : cat("give it ", useful_budget()), ".");
  if (found.budget_to_settle > 0 && !comparison.interrupted) {
    const std::string more =
        cat(comparison.file_to_resume.empty() ? ""
                                              : cat("--resume ", shell_quote(comparison.file_to_resume), " "),
            comparison.method.runs > 0 ? cat("--runs ", found.rounds_to_settle)
                                       : budget_option(found.budget_to_settle));
    const char* in_place = comparison.method.runs > 0           ? ", in place of your --runs"
                           : comparison.method.budget_was_given ? ", in place of your --budget"
                                                                : "";
    if (found.unproven == nullptr) return cat("Next: ", more, " would give every row a turn", in_place, ".");
    const Variant& open = found.unproven->variant;
    return cat("Next: ",
               open.is_other_command ? cat("'", open.name, "' is not settled")
                                     : cat(open.name, " may be better, but that is not proven"),
               "; ", more, " should tell", in_place, ".");
  }
  if (found.kind != Recommendation::kProven)
    return found.kind >= Recommendation::kGainCostsTooMuch && found.pitfalls.empty() &&
                   found.kind != Recommendation::kBarelyAllocates
               ? "Next: 'allocswap profile' shows where the program allocates."
               : "";
  return cat("Next: ",
             choice.spec.is_direct()
                 ? "start the program with the line above"
                 : cat("'allocswap env --backend ", choice.name, "' prints the variables for a deployment"),
             comparison.is_search ? "." : ", and 'allocswap tune' tries the allocators' settings too.");
}

std::string describe_other_row(const Comparison& comparison, const Row& row) {
  Strings sentences{cat(row.variant.name, " ", describe_row(comparison, row)),
                    describe_rested(row, comparison)};
  const RunMetric& metric = comparison.goal_metric();
  if (comparison.goal.aim == Knob::kSpeed && comparison.verdict(row) == Verdict::kInconclusive &&
      comparison.apparent_gain(row, metric) > 1 && final_objection(row, comparison))
    sentences[0] =
        cat(row.variant.name, " seemed to gain ", format_ratio(comparison.apparent_gain(row, metric)),
            row.rested_runs.empty() ? "." : " back to back.");
  if (const auto objection = final_objection(row, comparison))
    sentences.push_back(cat("It is not recommended, since ", describe(*objection, row, comparison), "."));
  std::erase(sentences, "");
  return join(sentences, " ");
}

Strings caveats_on_choice(const Comparison& comparison, const Recommendation& found) {
  const Row& choice = *found.choice;
  Strings caveats;
  if (!choice.rested_runs.empty()) caveats.push_back(describe_rested(choice, comparison));
  if (found.variant.name != choice.variant.name)
    caveats.push_back(cat("It was timed as ", choice.variant.name, ", the rest of which had no effect."));
  if (const Tail tail = tail_of(choice, comparison); tail.seems_over_limit && !comparison.is_baseline(choice))
    caveats.push_back(cat("Its latency was ", format_ratio(tail.growth), " stock's in ",
                          plural(std::llround(tail.loads), "whole load"),
                          ", which may be chance; --metric latency would settle that."));
  if (found.memory_is_still_rising && found.kind != Recommendation::kMemoryStillRising)
    caveats.emplace_back(
        comparison.goal.aim == Knob::kMemory
            ? "Stock's memory was still rising when the loads ended, so the saving may be larger."
            : "Memory was still rising when the loads ended, so the figures below do not say where it "
              "settles.");
  return caveats;
}

}  // namespace

std::string paste_line(const Variant& variant) {
  return cat(
      variant.spec.changes_nothing() ? "" : cat("allocswap --backend ", shell_quote(variant.name), " -- "),
      shell_join(variant.command));
}

Answer answer_of(const Comparison& comparison, const Recommendation& found) {
  Answer answer{headline_of(comparison, found), {}, {}, next_step(comparison, found)};
  const auto say = [&](const auto&... parts) { answer.findings.push_back(cat(parts...)); };
  if (found.memory_is_still_rising && answer.next.ends_with(':')) answer.next_command = comparison.soak_line;
  const std::string& input = comparison.input_file;
  if (!comparison.is_baseline(*found.choice))
    answer.commands = {
        cat(paste_line(found.variant), input.empty() || input == "-" ? "" : cat(" < ", shell_quote(input)))};
  for (const Row& row : comparison.rows) {
    if (row.variant.is_other_command && !row.is_disqualified() && !row.runs.empty())
      say("'", row.variant.name, "' ",
          is_soak(comparison) || comparison.goal.aim == Knob::kMemory
              ? describe_row(comparison, row)
              : cat("is ", describe_gain(comparison, row), "."));
  }
  if (found.kind == Recommendation::kOnlyCommands) {
    answer.headline = answer.findings.empty() ? "No other command could be timed; the notes below say why."
                                              : join(answer.findings, " ");
    answer.findings.clear();
  }
  if (!answer.commands.empty() &&
      (!comparison.inputs.empty() || (has_own_ports(comparison) && (contains(answer.commands[0], "{port}") ||
                                                                    contains(answer.commands[0], "{dir}")))))
    say("Put your own values in place of the braces.");
  if (!answer.commands.empty() && input == "-") say("Give it its input on stdin, as you did here.");
  for (const std::string& caveat : caveats_on_choice(comparison, found)) say(caveat);
  if (is_soak(comparison) && !found.choice->runs.empty() && is_still_growing(found.choice->runs))
    say("The memory of ", found.choice->variant.name,
        " was still growing at the end, so its level is not yet known: "
        "try a longer --soak, or 'allocswap profile' to look for a leak.");
  if (found.causes) say(explain_gain(*found.choice, *found.causes));
  if (found.choice->variant.spec.prefault && !found.choice->runs.empty())
    say("+prefault gains only while a core is free. With its thread, the CPU time is ",
        format_duration(found.choice->typical(kCpuTime)), " against ",
        format_duration(found.choice->partners_as_row().typical(kCpuTime)), ".");
  if (found.choice->variant.spec.is_direct() && comparison.is_search)
    say("+direct rewrites calls in memory, and so needs the launcher. --no-direct searches without it.");
  for (const Pitfall& pitfall : found.pitfalls) say(describe(pitfall, comparison));
  Rows others = found.held_back;
  for (const Row* row : {found.best_on_goal, found.leanest}) {
    if (row != nullptr && row != found.choice && !contains(others, row)) others.push_back(row);
  }
  for (const Row* row : others) say(describe_other_row(comparison, *row));
  if (found.kind != Recommendation::kBudgetTooSmall && !found.untried.empty()) {
    Strings names;
    for (const Row* row : found.untried) names.push_back(row->variant.name);
    say("The budget left these untried: ", join(names, ", "), ".");
  }
  if (found.huge_pages_are_costly)
    say("Huge pages cut the faults but raised system time: here they are slow to come by, as on a VM that "
        "returns free memory to its host.");
  if (found.makes_many_library_calls)
    say("This program makes many calls through the PLT: add --direct to try binding them at load time.");
  return answer;
}

}  // namespace allocswap
