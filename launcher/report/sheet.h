// The layout that every comparison has, in each format for people.
#pragma once

#include "launcher/backend/spec.h"
#include "launcher/measure/comparison.h"
#include "support/json.h"
#include "support/table.h"

namespace allocswap {

struct Answer {
  std::string headline;
  Strings commands;  // Lines to paste.
  Strings findings;  // The reason, and the caveats that apply.
  std::string next;
  std::string next_command = {};
};

struct Remark {
  std::string sentence;
  std::string log = {};
};

struct Sheet {
  Answer answer;
  std::vector<Table> tables;
  std::vector<Remark> remarks;

  [[nodiscard]] std::string to_text(const Style& style) const;
  [[nodiscard]] std::string to_markdown() const;
  // `charts` is HTML, and `command` is what was measured.
  [[nodiscard]] std::string to_html(std::string_view charts, std::string_view command) const;
};

// "96%" or "99.85%". It is never rounded up.
std::string format_confidence(double confidence);
std::string gain_text(const Ratio& ratio);
std::string interval_text(const Ratio& ratio);
std::string growth_text(const Mean& bytes);
const char* name_of(Verdict verdict);
// A figure that is no speed is "better" or "worse".
std::string verdict_text(Verdict verdict, bool is_speed, const Style& style);

Json ratio_json(const std::optional<Ratio>& ratio);
// The sentences of the JSON's "advice", which ends with the headline.
Strings advice_of(Answer answer);
// Each field is a column's title, and its path in a result.
std::string results_csv(const Json& results, const Values& fields);

}  // namespace allocswap
