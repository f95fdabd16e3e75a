#pragma once

#include "launcher/run/run_result.h"

namespace re2 {
class RE2;
}

namespace allocswap {

// Fails, in the name of `option`, if `text` is no regular expression.
std::shared_ptr<const re2::RE2> compile_pattern(const std::string& text, std::string_view option);

// A number that the command prints, or a server's load.
struct PrintedMetric {
  std::string name;
  bool higher_is_better = false;
  std::shared_ptr<const re2::RE2> pattern;

  static PrintedMetric parse(const std::string& text);
  // From the pattern's last match, and its first group if it has one.
  [[nodiscard]] std::optional<double> read(const std::string& output) const;
};
using PrintedMetrics = std::vector<PrintedMetric>;

// Adds each one's value to `values`. Returns the failure if one is missing.
std::optional<RunFailure> read_metrics(const PrintedMetrics& metrics, const std::string& output,
                                       std::vector<double>& values);

}  // namespace allocswap
