#include <algorithm>

#include "launcher/report/comparison.h"
#include "support/escape.h"

namespace allocswap {

std::string comparison_text(const Comparison& comparison, const Style& style) {
  const Answer answer = answer_of(comparison, recommend(comparison));
  std::string text;
  for (const Table& table : comparison_tables(comparison, style, std::max<size_t>(style.width, 110) - 74))
    text += cat("\n", table.to_text(style));
  text += "\n";
  for (const Remark& remark : remarks_on(comparison)) {
    text += style.paragraph(printable(remark.sentence), "  ");
    for (const std::string& line : split(remark.log, "\n"))
      text += cat(style.dim(cat("  | ", shorten(printable(line), 200))), "\n");
  }
  text += "\n";
  for (const std::string& finding : answer.findings) text += style.paragraph(printable(finding), "  ");
  text += cat(style.bold(trimmed(style.paragraph(printable(answer.headline), "  "))), "\n\n");
  for (const std::string& command : answer.commands) text += cat("  ", command, "\n");
  return text;
}

std::string comparison_markdown(const Comparison& comparison) {
  const Answer answer = answer_of(comparison, recommend(comparison));
  std::string text =
      cat("Command: ", escape_markdown(shell_join(comparison.baseline().variant.command)), "\n\n");
  const auto add = [&](const std::string& sentence) { text += cat(escape_markdown(sentence), "\n\n"); };
  for (const Table& table : comparison_tables(comparison, {}, SIZE_MAX))
    text += cat(table.to_markdown(), "\n");
  for (const Remark& remark : remarks_on(comparison))
    add(cat(remark.sentence, " ", replace_all(remark.log, "\n", " / ")));
  std::for_each(answer.findings.begin(), answer.findings.end(), add);
  add(answer.headline);
  for (const std::string& command : answer.commands) text += cat("    ", command, "\n");
  return text;
}

}  // namespace allocswap
