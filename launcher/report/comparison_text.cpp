#include <algorithm>

#include "launcher/report/comparison.h"
#include "support/escape.h"

namespace allocswap {

std::string comparison_text(const Comparison& comparison, const Style& style) {
  const Recommendation found = recommend(comparison);
  const Answer answer = answer_of(comparison, found);
  std::string text = cat("\n", style.bold(trimmed(style.paragraph(printable(answer.headline)))), "\n");
  const auto add_part = [&](const std::string& part) { text += part.empty() ? "" : cat("\n", part); };
  for (const std::string& command : answer.commands) add_part(cat("  ", command, "\n"));
  std::string findings;
  for (const std::string& finding : answer.findings) findings += style.paragraph(printable(finding), "  ");
  add_part(findings);
  for (const Table& table :
       comparison_tables(comparison, found.winner(), style, std::max<size_t>(style.width, 110) - 80))
    add_part(table.to_text(style));
  std::string remarks;
  for (const Remark& remark : remarks_on(comparison)) {
    remarks += style.paragraph(printable(remark.sentence), "  ");
    for (const std::string& line : split(remark.log, "\n"))
      remarks += cat(style.dim(cat("  | ", shorten(printable(line), 200))), "\n");
  }
  add_part(remarks);
  if (!answer.next.empty()) add_part(style.paragraph(printable(answer.next), "  "));
  if (!answer.next_command.empty()) add_part(cat("  ", answer.next_command, "\n"));
  return text;
}

std::string comparison_markdown(const Comparison& comparison) {
  const Recommendation found = recommend(comparison);
  const Answer answer = answer_of(comparison, found);
  std::string text = cat("Command: ", escape_markdown(shell_join(comparison.baseline().variant.command)),
                         "\n\n**", escape_markdown(answer.headline), "**\n\n");
  const auto add = [&](const std::string& sentence) {
    text += cat(escape_markdown(trimmed(sentence)), "\n\n");
  };
  for (const std::string& command : answer.commands) text += cat("    ", command, "\n\n");
  std::for_each(answer.findings.begin(), answer.findings.end(), add);
  for (const Table& table : comparison_tables(comparison, found.winner(), {}, SIZE_MAX))
    text += cat(table.to_markdown(), "\n");
  for (const Remark& remark : remarks_on(comparison))
    add(cat(remark.sentence, " ", replace_all(remark.log, "\n", " / ")));
  return cat(text, escape_markdown(answer.next), "\n",
             answer.next_command.empty() ? "" : cat("\n    ", answer.next_command, "\n"));
}

}  // namespace allocswap
