#include "launcher/run/printed_metric.h"

#include <re2/re2.h>

#include "support/error.h"
#include "support/quantity.h"

namespace allocswap {

std::shared_ptr<const RE2> compile_pattern(const std::string& text, std::string_view option) {
  auto pattern = std::make_shared<const RE2>(cat("(?m)", text), RE2::Quiet);
  if (text.empty() || !pattern->ok())
    fail(option, ": '", text, "' is not a regular expression (", pattern->error(), "); RE2's syntax applies");
  return pattern;
}

PrintedMetric PrintedMetric::parse(const std::string& text) {
  PrintedMetric metric;
  std::string direction;
  std::string pattern;
  if (!RE2::FullMatch(text, "(?s)([^:]+):((?i)higher|lower):(.+)", &metric.name, &direction, &pattern)) {
    fail("--metric: '", text,
         "' is not understood; write NAME:higher:REGEX or NAME:lower:REGEX, such as 'tps:higher:tps = "
         "([0-9.]+)'");
  }
  metric.higher_is_better = lower_case(direction) == "higher";
  metric.pattern = compile_pattern(pattern, "--metric");
  return metric;
}

std::optional<double> PrintedMetric::read(const std::string& output) const {
  static const RE2 number(R"(((?:\B-)?(?:\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d*\.?\d+(?:[eE][-+]?\d+)?)))");
  std::optional<double> value;
  std::array<re2::StringPiece, 2> groups;
  const int count = pattern->NumberOfCapturingGroups() > 0 ? 2 : 1;
  for (size_t at = 0; at < output.size() &&
                      pattern->Match(output, at, output.size(), RE2::UNANCHORED, groups.data(), count);) {
    if (std::string digits; RE2::PartialMatch(groups[count - 1], number, &digits))
      value = to_number(replace_all(digits, ",", ""));
    at = groups[0].data() - output.data() + std::max<size_t>(groups[0].size(), 1);
  }
  return value;
}

std::optional<RunFailure> read_metrics(const PrintedMetrics& metrics, const std::string& output,
                                       std::vector<double>& values) {
  for (const PrintedMetric& metric : metrics) {
    if (values.emplace_back(metric.read(output).value_or(0)) <= 0)
      return RunFailure{.kind = RunFailure::kNoMetric, .metric = metric.name};
  }
  return std::nullopt;
}

}  // namespace allocswap
