#include "profiler/export/report.h"
#include "support/escape.h"
#include "support/quantity.h"

namespace allocswap {

std::string folded_report(const ReportRequest& request) {
  NamedStacks named = name_stacks(request.profile);
  for (std::string& name : named.names) name = replace_all(printable(name), ";", ":");
  const auto figure = request.chosen_metric().figure;
  std::string text;
  for (const NamedStack& stack : named.stacks) {
    const double amount = (stack.figures.*figure - stack.before.*figure).value;
    if (amount < 0.5) continue;
    for (const uint32_t function : stack.functions) text += cat(named.names[function], ";");
    text.back() = ' ';
    text += cat(format_fixed(amount, 0), "\n");
  }
  return text;
}

}  // namespace allocswap
