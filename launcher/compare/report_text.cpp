#include <algorithm>

#include "launcher/compare/report.h"
#include "launcher/process/run_summary.h"
#include "profiler/export/summary_text.h"
#include "support/error.h"
#include "support/escape.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

// A spec stays whole, to be pasted. Another command is shortened, and its sentence below has all of it.
std::string label_of(const Comparison& comparison, const Row& row, size_t width) {
  std::string name = printable(row.variant.name);
  if (!row.variant.is_other_command) return name;
  // Where two would look alike, start at the word in which they differ.
  size_t shared = 0;
  for (const Row& other : comparison.rows) {
    const std::string other_name = printable(other.variant.name);
    if (other_name == name || shorten(other_name, width) != shorten(name, width)) continue;
    const auto difference = std::mismatch(name.begin(), name.end(), other_name.begin(), other_name.end());
    shared = std::max<size_t>(shared, difference.first - name.begin());
  }
  const size_t word = shared > 0 ? name.find_last_of(" /", shared - 1) : std::string::npos;
  return shorten(word == std::string::npos ? name : cat("...", name.substr(word)), width);
}

std::string typical_text(const Row& row, const Measure& measure) {
  return row.runs.empty() || row.disqualified ? "" : measure.format(row.typical(measure));
}

// The value, the ratio, its interval and the verdict.
Strings ratio_cells(const Comparison& comparison, const Row& row, const Measure& measure,
                    const Style& style) {
  const Verdict verdict = comparison.verdict(row, measure);
  std::string word(name_of(verdict));
  if (&measure != comparison.measures.data() && verdict == Verdict::kFaster) word = "better";
  if (&measure != comparison.measures.data() && verdict == Verdict::kSlower) word = "worse";
  const bool is_bad = verdict == Verdict::kSlower || row.disqualified;
  Strings cells{typical_text(row, measure), "", "",
                verdict == Verdict::kFaster ? style.good(word)
                : is_bad                    ? style.bad(word)
                                            : word};
  if (const auto ratio = comparison.ratio(row, measure); ratio && verdict != Verdict::kBaseline) {
    const int decimals = ratio->half_width() < 0.01 ? 3 : 2;
    cells[1] = format_ratio(ratio->estimate, decimals);
    cells[2] = ratio->high > 100 * ratio->low
                   ? "too few rounds"
                   : cat(format_fixed(ratio->low, decimals), " to ", format_fixed(ratio->high, decimals));
  }
  return cells;
}

Table measure_table(const Comparison& comparison, const Measure& measure, const Style& style,
                    size_t name_width) {
  const bool with_resources = !comparison.is_server;
  const bool is_wide = style.width >= 100;
  Strings header{"variant", printable(measure.name), measure.name == kTime.name ? "speedup" : "gain",
                 "95% interval", "verdict"};
  if (with_resources)
    header.insert(header.end(), {"peak mem", "faults", is_wide ? "system" : "", is_wide ? "huge" : ""});
  Table table(header, "lrrllrrrr");
  for (const Row& row : comparison.rows) {
    Strings cells = ratio_cells(comparison, row, measure, style);
    cells.insert(cells.begin(), label_of(comparison, row, name_width));
    const bool has_share = is_wide && !row.disqualified && row.lone && row.lone->use.huge_page_share;
    cells.insert(cells.end(), {typical_text(row, kPeakMemory), typical_text(row, kFaults),
                               is_wide ? typical_text(row, kSystemTime) : "",
                               has_share ? format_percent(*row.lone->use.huge_page_share) : ""});
    table.add(cells);
  }
  return table;
}

Table memory_table(const Comparison& comparison, const Style& style, size_t name_width) {
  double top = 0;
  for (const Row& row : comparison.rows) top = std::max(top, row.typical(kPeakMemory));
  Table table({"variant", "peak", "mean", "at the end of the load", "memory over time"}, "lrrll");
  for (const Row& row : comparison.rows) {
    const MemoryHistory* history = history_of(row);
    if (history == nullptr) continue;
    std::vector<double> bytes;
    for (const MemoryPoint& point : history->curve) bytes.push_back(point.bytes);
    table.add({label_of(comparison, row, name_width), typical_text(row, kPeakMemory),
               typical_text(row, kMeanMemory), is_still_growing(row) ? style.bad("still growing") : "steady",
               style.sparkline(bytes, top, 24)});
  }
  return table;
}

}  // namespace

const MemoryHistory* history_of(const Row& row) {
  return row.runs.empty() || row.disqualified ? nullptr : row.runs.back().history.get();
}

bool is_still_growing(const Row& row) {
  const auto growing = std::count_if(row.runs.begin(), row.runs.end(), [](const RunResult& run) {
    return run.history && run.history->growing;
  });
  return 2 * growing > std::ssize(row.runs);
}

std::vector<Table> comparison_tables(const Comparison& comparison, const Style& style, size_t name_width) {
  std::vector<Table> tables;
  for (const Measure& measure : comparison.measures)
    tables.push_back(measure_table(comparison, measure, style, name_width));
  if (comparison.is_server) tables.push_back(memory_table(comparison, style, name_width));
  return tables;
}

Strings comparison_remarks(const Comparison& comparison) {
  const Row& baseline = comparison.rows[0];
  const bool is_tree = std::any_of(baseline.runs.begin(), baseline.runs.end(),
                                   [](const RunResult& run) { return run.most_processes > 1; });
  Strings remarks{cat(comparison.interrupted ? "Interrupted after " : "", plural(comparison.rounds, "round"),
                      ", ", name_of(comparison.schedule),
                      comparison.groups > 1 ? cat(" in ", comparison.groups, " groups") : "",
                      comparison.schedule_reason.empty() ? "" : ": ", comparison.schedule_reason,
                      ". Figures are medians. Ratios are taken within each round, and so may differ from the "
                      "ratio of two medians. Memory is ",
                      is_tree ? "the tree's proportional set size, polled." : "the process's RSS.")};
  if (baseline.lone && baseline.lone->summary && !baseline.lone->summary->processes.empty()) {
    const RunSummary& summary = *baseline.lone->summary;
    Strings programs;
    for (const ProcessSummary& process : summary.processes) {
      if (programs.size() < 8 && !contains(programs, base_name(process.program)))
        programs.emplace_back(base_name(process.program));
    }
    remarks.push_back(cat(
        "The program makes ", allocation_sentence(total_counts(summary.processes), baseline.expected_seconds),
        ". Covered: ", join(programs, ", "),
        summary.processes.size() > 1 ? cat(" (", plural(summary.processes.size(), "process"), ").") : "."));
    if (std::string note = own_heap_note(summary, baseline.variant.command); !note.empty())
      remarks.push_back(std::move(note));
  }
  remarks.insert(remarks.end(), comparison.notes.begin(), comparison.notes.end());
  std::map<std::string, Strings> names_by_note;
  for (const Row& row : comparison.rows) {
    const std::string note =
        row.note.empty() && row.dropped ? "dropped early, being clearly behind" : row.note;
    if (!note.empty())
      names_by_note[cat(note, ".", row.log.empty() ? "" : "\n", row.log)].push_back(row.variant.name);
  }
  for (const auto& [note, names] : names_by_note) remarks.push_back(cat(join(names, ", "), ": ", note));
  return remarks;
}

std::string comparison_text(const Comparison& comparison, const Advice& advice, const Style& style) {
  std::string text;
  for (const Table& table : comparison_tables(comparison, style, std::max<size_t>(style.width, 110) - 74))
    text += cat("\n", table.to_text(style));
  text += "\n";
  for (const std::string& remark : comparison_remarks(comparison)) {
    const Strings lines = split(remark, "\n");
    text += style.paragraph(printable(lines[0]), "  ");
    for (size_t index = 1; index < lines.size(); ++index)
      text += cat(style.dim(cat("  | ", shorten(printable(lines[index]), 200))), "\n");
  }
  text += "\n";
  for (const std::string& sentence : advice.sentences) {
    const std::string paragraph = style.paragraph(printable(sentence), "  ");
    text += sentence.starts_with("Recommended") ? cat(style.bold(trimmed(paragraph)), "\n") : paragraph;
  }
  if (!advice.commands.empty()) text += "\n";
  // A line break inside quotes is part of the command, and must survive pasting.
  for (const std::string& command : advice.commands)
    text += cat("  ", replace_all(printable(command), "\\x0a", "\n"), "\n");
  return text;
}

std::string comparison_markdown(const Comparison& comparison, const Advice& advice) {
  std::string text =
      cat("Command: ", escape_markdown(shell_join(comparison.rows[0].variant.command)), "\n\n");
  for (const Table& table : comparison_tables(comparison, {}, SIZE_MAX))
    text += cat(table.to_markdown(), "\n");
  for (const Strings& sentences : {comparison_remarks(comparison), advice.sentences}) {
    for (const std::string& sentence : sentences)
      text += cat(escape_markdown(replace_all(sentence, "\n", " / ")), "\n\n");
  }
  for (const std::string& command : advice.commands) text += cat("    ", printable(command), "\n");
  return text;
}

}  // namespace allocswap
