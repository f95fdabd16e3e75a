#include "launcher/cli/commands.h"
#include "launcher/cli/comparison_session.h"
#include "launcher/measure/decide.h"
#include "launcher/measure/screen.h"
#include "support/error.h"

namespace allocswap {
namespace {

constexpr size_t kMostVariants = 64;

// Stock is nearly always glibc, so plain glibc is tried only against a program that links another.
std::vector<Spec> default_specs(const ComparisonRequest& request, ComparisonSession& session) {
  const bool links_another =
      request.execution.setup.empty() && !inspect_target(request.command).linked_allocator.empty();
  std::vector<Spec> specs;
  for (const Library& library : session.default_libraries()) {
    const std::string_view name = library.description->name;
    if (links_another || !library.description->is_libc()) specs.push_back(Spec::of(name, {}));
    const Description& description = *library.description;
    const bool for_memory = request.goal.aim == Knob::kMemory;
    for (const std::string& pages :
         description.page_modifiers(library.version(), session.setup.huge_pages.mode)) {
      if (!for_memory || pages == "nothp") specs.push_back(Spec::of(name, {pages}));
    }
    if (!for_memory) continue;
    const Spec trimming = Spec::of(name, {"trim=1"});
    if (description.presets(trimming, library.version()).release_call_works) specs.push_back(trimming);
    specs.push_back(Spec::of(name, {"lean"}));
  }
  return specs;
}

}  // namespace

int compare_command(const Strings& arguments) {
  std::vector<Variant> others;
  ComparisonRequest request =
      parse_comparison_request({"allocswap compare",
                                "[OPTION]... [--] COMMAND...",
                                "Run COMMAND many times, on its own allocator and on others, and recommend "
                                "one. Whatever it does, it will do many times.",
                                Usage::kCommand,
                                {{"vs", 0, "COMMAND", "another command for the same table; repeatable",
                                  [&](const std::string& line) {
                                    others.push_back({line, {}, {}, true});
                                  }}}},
                               arguments, 60);
  for (Variant& other : others) {
    other.command = request.command_for(other.name);
    if (request.execution.setup.empty()) inspect_target(other.command);
  }
  ComparisonSession session(request);
  std::vector<Spec> specs =
      request.specs.empty() && others.empty() ? default_specs(request, session) : request.specs;
  if (specs.size() + others.size() > kMostVariants)
    fail("compare takes at most ", kMostVariants, " variants; 'allocswap tune' searches many");
  if (request.direct == true && specs.empty()) specs.emplace_back();
  for (const Spec& spec : specs) session.add_spec(spec);
  for (Spec spec : request.direct == true ? specs : std::vector<Spec>()) {
    spec.direct = true;
    session.add_spec(spec);
  }
  for (const Variant& other : others) session.add_variant(other);
  if (session.variants() < 2)
    fail("there is nothing to compare stock with; name a --backend, or a command with --vs");
  return session.run([](Log& log, Workload& /*workload*/) { return listed_candidates(log.comparison()); });
}

}  // namespace allocswap
