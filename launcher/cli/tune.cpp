#include <algorithm>

#include "launcher/cli/commands.h"
#include "launcher/cli/comparison_session.h"
#include "launcher/tune/tuner.h"
#include "support/error.h"

namespace allocswap {

int tune_command(const Strings& arguments) {
  Goal goal{.weighs_memory = false};
  ComparisonRequest request = parse_comparison_request(
      {"allocswap tune",
       "[OPTION]... [--] COMMAND...",
       "Run COMMAND many times to find the best allocator and settings, and confirm them on fresh runs.",
       Usage::kCommand,
       {
           {"goal", 0, "GOAL",
            "time (the default), or memory: what it holds on average, or a server after idling",
            [&](const std::string& value) {
              goal.aim =
                  choose_one(value, {"time", "memory"}, "--goal") == "time" ? Knob::kSpeed : Knob::kMemory;
            }},
           {"max-memory", 0, "LIMIT", "the most peak memory: +10% over stock, or a size",
            [&](const std::string& value) {
              if (!value.ends_with('%')) {
                goal.max_memory_bytes = static_cast<double>(parse_bytes(value, "--max-memory"));
              } else {
                goal.max_memory_growth = parse_percent(value, "--max-memory");
              }
            }},
           {"max-slowdown", 0, "PERCENT", "the most time to give up for memory (default: 5%)",
            [&](const std::string& value) { goal.max_slowdown = parse_percent(value, "--max-slowdown"); }},
       }},
      arguments, 300);
  if (goal.aim == Knob::kMemory && std::isinf(goal.max_slowdown)) goal.max_slowdown = 0.05;
  goal.precision = request.goal.precision;
  request.goal = goal;

  ComparisonSession session(request);
  SearchSpace space{{}, session.comparison.huge_page_mode, request.direct};
  for (const Spec& spec : request.specs) {
    if (spec.is_stock()) fail("tune always measures against stock; name allocators to search, such as glibc");
    space.add(spec, *prepare_launch(spec, Target{}).library);
  }
  for (const Library& library :
       request.specs.empty() ? session.default_libraries() : std::vector<Library>()) {
    space.add(Spec::of(library.description->name, {}), library);
  }
  // If time is short, the likelier winners go first.
  std::reverse(space.backends.begin(), space.backends.end());
  return session.run([&](Rounds& rounds) { tune(session.comparison, rounds, space); });
}

}  // namespace allocswap
