#include "launcher/report/backends.h"

#include <algorithm>

#include "launcher/cli/commands.h"
#include "launcher/cli/options.h"
#include "support/error.h"

namespace allocswap {

int backends_command(const Strings& arguments) {
  bool check = false;
  Strings backends = parse_options(
      {"allocswap backends",
       "[--check [NAME|PATH]...]",
       "List the installed allocators, and how to get the others.",
       Usage::kOthers,
       {switch_option("check", 0, "try each one, or those named, and say which modifiers take effect here",
                      check)}},
      arguments);
  const Style style = Style::of(STDOUT_FILENO);
  if (!check) {
    if (!backends.empty()) fail("backends takes no arguments; to try '", backends[0], "', add --check");
    print(backend_list(style));
    return 0;
  }
  for (const Description* description :
       backends.empty() ? all_backends() : std::vector<const Description*>()) {
    if (find_installed(*description)) backends.emplace_back(description->name);
  }
  std::vector<BackendCheck> checks;
  bool is_sound = true;
  for (ProgressBar progress; const std::string& text : backends) {
    const Spec spec = Spec::parse(text);
    if (spec.is_stock() || !spec.modifiers().empty())
      fail("--check takes an allocator's name or path, such as mimalloc, and '", text, "' is neither");
    progress.show(static_cast<double>(checks.size()) / static_cast<double>(backends.size()), text);
    const std::vector<ProbeResult>& trials = checks.emplace_back(check_backend(spec.backend)).trials;
    is_sound &= std::none_of(trials.begin(), trials.end(), std::mem_fn(&ProbeResult::is_fault));
  }
  print(check_report(checks, style));
  return is_sound ? 0 : 1;
}

}  // namespace allocswap
