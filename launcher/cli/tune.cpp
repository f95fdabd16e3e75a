#include <algorithm>

#include "launcher/cli/commands.h"
#include "launcher/cli/comparison_session.h"
#include "launcher/system/control_group.h"
#include "launcher/system/huge_page_mode.h"
#include "launcher/tune/search.h"
#include "support/error.h"

namespace allocswap {
namespace {

double processors_for(const ComparisonRequest& request) {
  cpu_set_t own{};
  sched_getaffinity(0, sizeof own, &own);
  const cpu_set_t allowed = request.execution.cpus.value_or(own);
  return std::min<double>(CPU_COUNT(&allowed), cpu_quota());
}

bool direct_can_work() { return prepare_launch(Spec::parse("glibc+direct"), Target{}).notices.empty(); }

}  // namespace

int tune_command(const Strings& arguments) {
  ComparisonRequest request = parse_comparison_request(
      {"allocswap tune",
       "[OPTION]... [--] COMMAND...",
       "Run COMMAND many times to find the best allocator and settings, and confirm them on fresh runs.",
       Usage::kCommand,
       {}},
      arguments, 300);
  request.goal.weighs_memory = false;

  ComparisonSession session(request);
  session.setup.is_search = true;
  SearchSpace space{{}, session.setup.huge_pages.mode, request.direct == true};
  // A server is deployed without the launcher, which +direct needs.
  space.may_add_direct = !request.direct.has_value() && !request.execution.is_server() && direct_can_work();
  if (offers_huge_pages(space.huge_page_mode) && kernel_can_prefault())
    space.processors = processors_for(request);
  for (const Spec& spec : request.specs) {
    if (spec.is_stock()) fail("tune always measures against stock; name allocators to search, such as glibc");
    const Library library = *prepare_launch(spec, Target{}).library;
    session.note_pages(spec.backend, library);
    space.add(spec, library);
  }
  if (request.specs.empty()) {
    for (const auto& [name, library] : session.default_backends()) space.add(Spec::of(name, {}), library);
  }
  // If time is short, the likelier winners go first.
  std::reverse(space.backends.begin(), space.backends.end());
  return session.run([&](Log& log, Workload& workload) { return search_candidates(log, workload, space); });
}

}  // namespace allocswap
