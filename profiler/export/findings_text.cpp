#include "profiler/analysis/findings.h"
#include "profiler/export/report.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

std::string or_try(const std::string& spec) {
  return spec.empty() ? "." : cat(", or try --backend ", spec, ".");
}

WordedFinding put_in_words(const Finding& finding, const Profile& profile) {
  const SpecTraits& spec = profile.summary.traits;
  const std::string& function = finding.spot->title();
  const SiteFigures& figures = finding.spot->figures;
  if (finding.kind == Finding::kReallocGrowth) {
    return {cat(function, " grows a buffer by ", format_count(figures.small_growths),
                " small reallocs, typically at ", format_bytes(figures.typical_size()), "."),
            "Double the capacity at each step, or reserve it once."};
  }
  if (finding.kind == Finding::kTemporaries) {
    return {
        cat(function, " frees ", format_count(figures.temporary.value),
            " blocks before its next allocation (",
            format_percent(figures.temporary.value / profile.total().allocations.value), " of all calls)."),
        cat("Reuse one buffer or use the stack", or_try(spec.is_glibc ? "mimalloc" : ""))};
  }
  return {
      cat(function, " maps and unmaps ", format_count(figures.allocations.value), " blocks of ",
          format_bytes(figures.typical_size()), "; the run had ", format_count(profile.summary.use.faults()),
          " page faults and ", format_duration(profile.summary.use.system_seconds), " of system time."),
      cat("Reuse the blocks", or_try(spec.with_keep))};
}

}  // namespace

std::vector<WordedFinding> worded_findings(const ReportRequest& request) {
  std::vector<WordedFinding> worded;
  if (request.base != nullptr) return worded;
  for (const Finding& finding : find_problems(request.profile, request.all_spots().all()))
    worded.emplace_back(put_in_words(finding, request.profile)).kind = Finding::kNames.at(finding.kind);
  return worded;
}

}  // namespace allocswap
