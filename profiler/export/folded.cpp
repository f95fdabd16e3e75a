#include <algorithm>

#include "profiler/analysis/steps.h"
#include "profiler/export/report.h"
#include "support/escape.h"
#include "support/quantity.h"

namespace allocswap {

std::string folded_report(const ReportRequest& request) {
  Steps steps(request.profile);
  std::map<std::vector<uint32_t>, double> amounts;
  for (const Profile::Site& site : request.profile.sites) {
    std::vector<uint32_t> functions;
    for (const uint32_t location : site.stack) {
      for (const Step& step : steps.at(location)) functions.push_back(step.name);
    }
    std::reverse(functions.begin(), functions.end());
    amounts[functions] += (site.is_base ? -1 : 1) * (site.figures.*request.chosen_metric().figure).value;
  }
  for (std::string& name : steps.names) name = replace_all(printable(name), ";", ":");
  std::string text;
  for (const auto& [functions, amount] : amounts) {
    if (amount < 0.5) continue;
    for (const uint32_t function : functions) text += cat(steps.names[function], ";");
    text.back() = ' ';
    text += cat(format_fixed(amount, 0), "\n");
  }
  return text;
}

}  // namespace allocswap
