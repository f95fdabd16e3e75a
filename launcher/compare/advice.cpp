#include "launcher/compare/advice.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"
#include "support/escape.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

constexpr double kMemoryWeight = 0.1;
constexpr double kTrivialMemory =
    16.0 * kMiB;  // Added to both sides, so that small programs are judged on speed.

double memory_of(const Comparison& comparison, const Row& row) {
  const double peak = row.typical(kPeakMemory);
  return comparison.is_server ? (peak + row.typical(kHeldMemory)) / 2 : peak;
}

bool is_choice(const Row& row) {
  return !row.disqualified && !row.variant.is_other_command && !row.runs.empty();
}

// Empty for a row that has shown no gain over the baseline, in speed or in memory.
std::optional<double> merit(const Comparison& comparison, const Row& row) {
  const auto speedup = comparison.speedup(row);
  if (!is_choice(row) || !speedup) return std::nullopt;
  const double growth = (memory_of(comparison, row) + kTrivialMemory) /
                        (memory_of(comparison, comparison.rows[0]) + kTrivialMemory);
  const Verdict verdict = comparison.verdict(row);
  if (verdict != Verdict::kFaster && (growth > 0.75 || verdict == Verdict::kSlower)) return std::nullopt;
  const double speed =
      verdict == Verdict::kInconclusive ? std::min(speedup->estimate, 1.0) : speedup->estimate;
  return std::log(speed) - kMemoryWeight * std::log(growth);
}

template <typename Key>
const Row* least_by(const Comparison& comparison, Key key) {
  const Row* best = nullptr;
  for (const Row& row : comparison.rows) {
    if (is_choice(row) && comparison.speedup(row) && (best == nullptr || key(row) < key(*best))) best = &row;
  }
  return best;
}

std::string describe_gain(const Comparison& comparison, const Row& row) {
  const Measure& measure = comparison.measures[0];
  const double speedup = comparison.speedup(row).value_or(Ratio{}).estimate;
  const Verdict verdict = comparison.verdict(row);
  if (verdict == Verdict::kSame) return "as fast as stock";
  if (verdict == Verdict::kInconclusive) return "not measurably faster or slower";
  if (measure.name == kTime.name) return describe_speedup(speedup);
  return cat(format_ratio(speedup), " as good on ", measure.name);
}

std::string describe_memory(const Comparison& comparison, const Row& row) {
  const auto change = [&](const Measure& measure) {
    return cat(format_bytes(row.typical(measure)), " against ",
               format_bytes(comparison.rows[0].typical(measure)));
  };
  const bool holds_less = row.typical(kHeldMemory) < 0.8 * comparison.rows[0].typical(kHeldMemory);
  return cat("peak memory ", change(kPeakMemory),
             holds_less
                 ? cat(comparison.is_server ? ", held at the end " : ", on average ", change(kHeldMemory))
                 : "");
}

double calls_per_second(const Row& baseline) {
  if (!baseline.lone || !baseline.lone->summary) return NAN;
  return static_cast<double>(total_counts(baseline.lone->summary->processes).allocations()) /
         baseline.expected_seconds;
}

// A call costs some 20 ns and a fault 1 us.
bool barely_allocates(const Row& baseline) {
  return calls_per_second(baseline) * baseline.expected_seconds * 20e-9 + baseline.typical(kFaults) * 1e-6 <
         0.02 * baseline.typical(kCpuTime);
}

std::string explain_win(const Row& baseline, const Row& winner) {
  const double saved = baseline.typical(kCpuTime) - winner.typical(kCpuTime);
  const double system_saved = baseline.typical(kSystemTime) - winner.typical(kSystemTime);
  Strings reasons;
  if (system_saved > saved / 4 && winner.typical(kFaults) < 0.8 * baseline.typical(kFaults)) {
    reasons.push_back(cat("page faults fell from ", format_count(baseline.typical(kFaults)), " to ",
                          format_count(winner.typical(kFaults)), ", and system time from ",
                          format_duration(baseline.typical(kSystemTime)), " to ",
                          format_duration(winner.typical(kSystemTime))));
  }
  if (reasons.empty() || system_saved < saved * 3 / 4) {
    const double rate = calls_per_second(baseline);
    const std::string cause =
        rate > 1e5 ? cat(" in a program that allocates ", format_count(rate), " times a second") : "";
    reasons.push_back(saved > system_saved
                          ? cat("it saves ", format_duration(saved - system_saved), " of user time",
                                winner.variant.spec.direct ? ", with direct calls" : "", cause)
                          : "it spends less time waiting, for about the same CPU time");
  }
  return cat("Why: ", join(reasons, "; "), ".");
}

std::string explain_no_win(const Comparison& comparison) {
  const Row& baseline = comparison.rows[0];
  const auto any = [&](auto condition) {
    return std::any_of(comparison.rows.begin() + 1, comparison.rows.end(), condition);
  };
  if (any([](const Row& row) { return contains(row.note, "its own API"); }))
    return "The program is tied to its allocator, but that one's settings can be compared, as in --backend "
           "stock+thp,stock+keep.";
  if (!any(is_choice)) return "No backend could be measured; the notes above say why.";
  if (any([&](const Row& row) { return is_choice(row) && comparison.verdict(row) == Verdict::kFaster; })) {
    return "No gain in speed is worth what it costs in memory.";
  }
  if (barely_allocates(baseline)) {
    return cat("This program barely allocates (", format_count(calls_per_second(baseline)),
               " calls a second), so no backend will help.");
  }
  return comparison.seconds_to_settle() > 0 ? "No backend has been shown to beat it."
                                            : "No backend beats it.";
}

bool makes_many_library_calls(const Row& baseline) {
  int stops = 0;
  int in_plt = 0;
  for (const RunResult& run : baseline.runs) {
    stops += run.stops;
    in_plt += run.stops_in_plt;
  }
  return in_plt >= 4 && in_plt * 50 > stops;
}

// On a virtual machine that hands free memory back to its host, a fresh huge page is slow to touch.
bool has_costly_huge_pages(const Comparison& comparison) {
  const Row& baseline = comparison.rows[0];
  return std::any_of(comparison.rows.begin(), comparison.rows.end(), [&](const Row& row) {
    return is_choice(row) && row.variant.spec.huge_pages == true &&
           row.typical(kFaults) < baseline.typical(kFaults) / 2 &&
           row.typical(kSystemTime) > baseline.typical(kSystemTime) + 0.05 * baseline.typical(kCpuTime);
  });
}

// A run that follows another reuses its pages. Ones from the host cost about a nanosecond a byte.
bool may_gain_less_after_a_pause(const Comparison& comparison, const Row& row) {
  return comparison.machine_returns_huge_pages && !comparison.is_server && is_choice(row) &&
         row.variant.spec.huge_pages == true && 1e-9 * row.typical(kPeakMemory) > 0.03 * row.typical(kTime);
}

void add_extremes(const Comparison& comparison, const Row& recommended, Strings& sentences) {
  const Row* fastest =
      least_by(comparison, [&](const Row& row) { return -comparison.speedup(row)->estimate; });
  const Row* leanest = least_by(comparison, [&](const Row& row) { return memory_of(comparison, row); });
  if (fastest == nullptr) return;
  const bool is_clear = comparison.verdict(*fastest) == Verdict::kFaster;
  const std::string gain = fastest == &recommended ? ""
                                                   : cat(", ", describe_gain(comparison, *fastest), " at ",
                                                         format_bytes(fastest->typical(kPeakMemory)));
  sentences.push_back(cat(is_clear ? cat("Fastest: ", fastest->variant.name, gain, ". ") : "",
                          "Leanest: ", leanest->variant.name, ", ",
                          format_bytes(leanest->typical(comparison.is_server ? kHeldMemory : kPeakMemory)),
                          comparison.is_server ? " held at the end." : "."));
}

}  // namespace

std::string paste_line(const Variant& variant) {
  const std::string line = shell_join(variant.command);
  return variant.spec.text() == Spec::kStock
             ? line
             : cat("allocswap --backend ", shell_quote(variant.name), " -- ", line);
}

std::string describe_speedup(double speedup) {
  return cat(format_ratio(speedup), " as fast (", format_percent(std::abs(1 - 1 / speedup)),
             speedup >= 1 ? " less time)" : " more time)");
}

const Row& recommend(const Comparison& comparison) {
  const Row* best = &comparison.rows[0];
  double best_merit = 0;
  for (const Row& row : comparison.rows) {
    if (const auto score = merit(comparison, row); score && *score > best_merit) {
      best = &row;
      best_merit = *score;
    }
  }
  const Row* simplest = best;
  for (const Row& row : comparison.rows) {
    const auto score = merit(comparison, row);
    const bool ties = score && *score > 0 && *score >= best_merit - comparison.precision;
    if (ties && row.variant.spec.complexity() < simplest->variant.spec.complexity()) simplest = &row;
  }
  return *simplest;
}

Advice advise(const Comparison& comparison, const Row& recommended) {
  Advice advice{&recommended, {}, {}};
  Strings& sentences = advice.sentences;
  const Row& baseline = comparison.rows[0];
  if (baseline.runs.empty()) {
    sentences.emplace_back("No round was completed, so there is nothing to recommend.");
    return advice;
  }
  bool has_backends = false;
  bool has_direct = false;
  for (const Row& row : comparison.rows) {
    has_backends = has_backends || (&row != &baseline && !row.variant.is_other_command);
    has_direct = has_direct || row.variant.spec.direct;
    if (row.variant.is_other_command && !row.disqualified) {
      sentences.push_back(cat("'", row.variant.name, "' is ",
                              replace_all(describe_gain(comparison, row), "stock", "the baseline"), "."));
    }
  }
  if (has_backends && std::any_of(comparison.rows.begin() + 1, comparison.rows.end(), is_choice))
    add_extremes(comparison, recommended, sentences);
  const bool is_hopeless = has_backends && &recommended == &baseline && barely_allocates(baseline);
  if (const double more = comparison.seconds_to_settle(); more > 0 && !is_hopeless) {
    const std::string amount = comparison.has_fixed_rounds
                                   ? plural(std::llround(more / comparison.seconds_per_round), "round")
                                   : format_duration(more);
    sentences.push_back(cat("About ", amount, " more would settle the inconclusive rows: raise ",
                            comparison.has_fixed_rounds ? "--runs" : "--budget", ", or loosen --precision."));
  }
  if (!has_backends) return advice;
  if (has_costly_huge_pages(comparison)) {
    sentences.emplace_back(
        "Huge pages cut the faults but raised system time: here they are slow to come by, as on a VM that "
        "returns free memory to its host.");
  } else if (may_gain_less_after_a_pause(comparison, recommended)) {
    sentences.emplace_back(
        "This VM returns idle memory to its host, so huge pages may gain less in a run that follows a pause. "
        "To time such runs, use --prepare 'sleep 5'.");
  }
  if (!has_direct && makes_many_library_calls(baseline)) {
    sentences.emplace_back(
        "This program makes many calls through the PLT: add --direct to try binding them at load time.");
  }
  if (&recommended == &baseline) {
    sentences.push_back(cat("Recommended: stock. ", explain_no_win(comparison)));
    return advice;
  }
  if (comparison.verdict(recommended) == Verdict::kFaster)
    sentences.push_back(explain_win(baseline, recommended));
  sentences.push_back(cat("Recommended: ", recommended.variant.name, ", ",
                          describe_gain(comparison, recommended), ", with ",
                          describe_memory(comparison, recommended), "."));
  advice.commands.push_back(paste_line(recommended.variant));
  return advice;
}

}  // namespace allocswap
