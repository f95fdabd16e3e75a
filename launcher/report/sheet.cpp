#include "launcher/report/sheet.h"

#include <cmath>

#include "support/escape.h"
#include "support/html.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

int decimals_for(const Ratio& ratio) {
  return ratio.estimate >= 10 ? 1 : ratio.half_width() < 0.01 && ratio.estimate < 2 ? 3 : 2;
}

}  // namespace

std::string Sheet::to_text(const Style& style) const {
  std::string text = cat("\n", style.bold(trimmed(style.paragraph(printable(answer.headline)))), "\n");
  const auto add_part = [&](const std::string& part) { text += part.empty() ? "" : cat("\n", part); };
  for (const std::string& command : answer.commands) add_part(cat("  ", command, "\n"));
  std::string findings;
  for (const std::string& finding : answer.findings) findings += style.paragraph(printable(finding), "  ");
  add_part(findings);
  for (const Table& table : tables) add_part(table.to_text(style));
  std::string lines;
  for (const Remark& remark : remarks) {
    lines += style.paragraph(printable(remark.sentence), "  ");
    for (const std::string& line : split(remark.log, "\n"))
      lines += cat(style.dim(cat("  | ", shorten(printable(line), 200))), "\n");
  }
  add_part(lines);
  if (!answer.next.empty()) add_part(style.paragraph(printable(answer.next), "  "));
  if (!answer.next_command.empty()) add_part(cat("  ", answer.next_command, "\n"));
  return text;
}

std::string Sheet::to_markdown() const {
  std::string text = cat("**", escape_markdown(answer.headline), "**\n\n");
  const auto add = [&](const std::string& sentence) {
    text += cat(escape_markdown(trimmed(sentence)), "\n\n");
  };
  for (const std::string& command : answer.commands) text += cat("    ", command, "\n\n");
  std::for_each(answer.findings.begin(), answer.findings.end(), add);
  for (const Table& table : tables) text += cat(table.to_markdown(), "\n");
  for (const Remark& remark : remarks) add(cat(remark.sentence, " ", replace_all(remark.log, "\n", " / ")));
  return cat(text, escape_markdown(answer.next), "\n",
             answer.next_command.empty() ? "" : cat("\n    ", answer.next_command, "\n"));
}

std::string Sheet::to_html(std::string_view charts, std::string_view command) const {
  std::string body = cat("<p class=\"answer\">", escape_html(answer.headline), "</p>");
  for (const std::string& line : answer.commands) body += html_command(line);
  body += html_paragraphs(answer.findings);
  for (const Table& table : tables) body += table.to_html();
  body += cat(charts, "<h2>Method</h2>", command.empty() ? "" : cat("<pre>", escape_html(command), "</pre>"));
  for (const Remark& remark : remarks) {
    body += html_paragraphs({remark.sentence});
    for (const std::string& line : split(remark.log, "\n"))
      body += cat("<pre class=\"log\">", escape_html(line), "</pre>");
  }
  return html_page("allocswap comparison",
                   cat(body, html_paragraphs({answer.next}),
                       answer.next_command.empty() ? "" : html_command(answer.next_command)));
}

std::string format_confidence(double confidence) {
  return cat(std::floor(confidence * 10'000 + 1e-6) / 100, "%");
}

std::string gain_text(const Ratio& ratio) { return format_ratio(ratio.estimate, decimals_for(ratio)); }

std::string interval_text(const Ratio& ratio) {
  const int decimals = decimals_for(ratio);
  return ratio.high >= 1000 ? "very wide"
                            : cat(format_fixed(ratio.low, decimals), " to ",
                                  format_fixed(ratio.high, ratio.high >= 10 ? 1 : decimals));
}

std::string growth_text(const Mean& bytes) {
  return cat(bytes.value < 0 ? "-" : "+", format_bytes(std::abs(bytes.value)), " ±",
             format_bytes(bytes.margin));
}

const char* name_of(Verdict verdict) {
  return std::array{"baseline",     "faster", "slower",         "same",
                    "inconclusive", "failed", "output-differs", "not-swapped"}[static_cast<size_t>(verdict)];
}

std::string verdict_text(Verdict verdict, bool is_speed, const Style& style) {
  if (verdict == Verdict::kFaster) return style.good(is_speed ? "faster" : "better");
  if (verdict == Verdict::kSlower) return style.bad(is_speed ? "slower" : "worse");
  return verdict >= Verdict::kFailed ? style.bad(name_of(verdict)) : name_of(verdict);
}

Json ratio_json(const std::optional<Ratio>& ratio) {
  return ratio ? Json{{"estimate", ratio->estimate},
                      {"low", ratio->low},
                      {"high", ratio->high},
                      {"confidence", ratio->confidence}}
               : Json();
}

Strings advice_of(Answer answer) {
  if (!answer.next.empty())
    answer.findings.push_back(answer.next_command.empty() ? answer.next
                                                          : cat(answer.next, " ", answer.next_command));
  answer.findings.push_back(answer.headline);
  return std::move(answer.findings);
}

std::string results_csv(const Json& results, const Values& fields) {
  std::vector<Strings> lines(results.size() + 1);
  for (const auto& [title, field] : fields) {
    lines[0].push_back(title);
    const Json::json_pointer pointer(cat("/", field));
    for (size_t index = 0; index < results.size(); ++index) {
      const Json value = results[index].contains(pointer) ? results[index].at(pointer) : Json();
      const bool is_empty = value.is_null() || (value.is_number_float() && std::isnan(value.get<double>()));
      lines[index + 1].push_back(value.is_string() ? escape_csv(value.get<std::string>())
                                 : is_empty        ? ""
                                                   : value.dump());
    }
  }
  std::string text;
  for (const Strings& line : lines) text += cat(join(line, ","), "\n");
  return text;
}

}  // namespace allocswap
