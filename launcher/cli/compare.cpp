#include "launcher/cli/commands.h"
#include "launcher/cli/comparison_session.h"
#include "launcher/cli/fleet_comparison.h"
#include "launcher/cli/gate.h"
#include "launcher/measure/decide.h"
#include "launcher/measure/screen.h"
#include "support/error.h"

namespace allocswap {
namespace {

constexpr size_t kMostVariants = 64;

std::vector<Spec> default_specs(const ComparisonRequest& request, ComparisonSession& session) {
  std::vector<Spec> specs;
  for (const auto& [name, library] : session.default_backends()) {
    if (name != session.stock_backend()) specs.push_back(Spec::of(name, {}));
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
  std::string file_to_resume;
  std::vector<Verdict> failing_verdicts;
  fleet::Source source;
  Usage usage{
      "allocswap compare",
      "[OPTION]... [--] COMMAND...",
      "Run COMMAND many times, on its own allocator and on others, and recommend one. Whatever it does, it "
      "will do many times. Or, with --prometheus and no COMMAND, judge a trial on live traffic.",
      Usage::kCommandOrNone,
      {repeatable({"vs", 0, "COMMAND", "another command for the same table; repeatable",
                   [&](const std::string& line) {
                     others.push_back({line, {}, {}, true});
                   }}),
       text_option("resume", 0, "FILE", "go on from what --export-json saved for the same line",
                   file_to_resume),
       repeatable({"fail-on", 0, "VERDICTS",
                   "exit with 1 if a row has one of these, as in failed,output-differs,slower",
                   [&](const std::string& list) { add_verdicts(list, failing_verdicts); }})}};
  const std::vector<Option> of_fleets = fleet_options(source);
  usage.options.insert(usage.options.end(), of_fleets.begin(), of_fleets.end());
  ComparisonRequest request = parse_comparison_request(usage, arguments, 60);
  request.file_to_resume = file_to_resume;
  request.failing_verdicts = failing_verdicts;
  check_kind_of_options(request, source, of_fleets);
  if (!source.url.empty()) return compare_fleet(request, source);
  if (request.command.empty()) fail_without_command(usage);
  if (contains(failing_verdicts, Verdict::kOutputDiffers) && !request.method.check_output &&
      !request.method.has_check)
    fail("--fail-on output-differs could never fail under --no-check-output; leave one out, or add --check");
  for (Variant& other : others) {
    other.command = request.command_for(other.name);
    if (request.execution.setup.empty()) std::ignore = request.inspect(other.command);
  }
  ComparisonSession session(request);
  std::vector<Spec> specs =
      request.specs.empty() && others.empty() ? default_specs(request, session) : request.specs;
  if (specs.size() + others.size() > kMostVariants)
    fail("compare takes at most ", kMostVariants, " variants; 'allocswap tune' searches many");
  if (request.direct == true && specs.empty()) specs.emplace_back();
  for (const Spec& spec : specs) session.add_spec(spec);
  for (Spec spec : request.direct == true ? specs : std::vector<Spec>()) {
    spec.add_modifier("direct");
    session.add_spec(spec);
  }
  for (const Variant& other : others) session.add_variant(other);
  if (session.variants() < 2)
    fail("there is nothing to compare stock with; name a --backend, or a command with --vs");
  return session.run([](Log& log, Workload& /*workload*/) { return listed_candidates(log.comparison()); });
}

}  // namespace allocswap
