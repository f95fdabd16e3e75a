#include "profiler/export/census_text.h"

#include <set>

#include "profiler/export/site_text.h"
#include "support/escape.h"
#include "support/quantity.h"

namespace allocswap {

std::string why_not_examined(const CensusOfProcess& census) {
  switch (census.outcome) {
    case CensusOfProcess::kRefused:
      return "the process hides its memory from us; run allocswap as root";
    case CensusOfProcess::kNoRoom:
      return "there was too little memory to spare";
    case CensusOfProcess::kHidesPointers:
      return "its runtime keeps pointers in forms that we cannot see";
    case CensusOfProcess::kSharesWithKernel:
      return "it shares a queue with the kernel or a device, which may hold its pointers";
    case CensusOfProcess::kPartlyUnread:
      return cat(format_bytes(census.unread),
                 " that may hold pointers is swapped out, or shared and only root's to read");
    default:
      return "no census was taken";
  }
}

// An image that called exec has nothing left to lose. Nor is a small helper worth a word, unless every block
// counts.
std::string processes_not_examined(const Profile& profile) {
  constexpr size_t kMostNamed = 3;
  const auto wanted = profile.checks_leaks ? CensusOfProcess::kExaminedAtExit : CensusOfProcess::kExamined;
  uint64_t count = 0;
  CensusOfProcess gravest;
  std::set<int> later_pids;
  std::set<std::string> names;
  for (size_t index = profile.summary.processes.size(); index-- > 0;) {
    const ProcessSummary& process = profile.summary.processes[index];
    const bool is_replaced = process.pid != 0 ? !later_pids.insert(process.pid).second : process.forked;
    const bool is_slight = !profile.checks_leaks && process.census.outcome == CensusOfProcess::kNotTaken &&
                           process.own_peak().value < kMiB;
    if (process.census.outcome >= wanted || is_replaced || is_slight) continue;
    count += process.count;
    if (names.size() < kMostNamed) names.insert(printable(base_name(process.program)));
    if (!process.census.is_examined() && process.census.outcome > gravest.outcome) gravest = process.census;
  }
  if (count == 0) return "";
  return cat(plural(count, "process"), " (", join({names.begin(), names.end()}, ", "), ") not examined",
             profile.checks_leaks && gravest.outcome == CensusOfProcess::kNotTaken
                 ? " at an exit, as after a signal"
                 : cat(": ", why_not_examined(gravest)));
}

std::string census_sentence(const Profile& profile) {
  const CensusOfProcess census = profile.census();
  if (!census.is_examined()) return cat("not examined: ", why_not_examined(census));
  const Estimate lost = profile.total().lost;
  Strings parts{lost.value > 0 ? cat(with_error_bar(lost), " lost") : "nothing lost"};
  // These two have no sites.
  if (census.lost_before_attaching > 0 && !profile.goes_by_sites())
    parts.push_back(cat(format_bytes(census.lost_before_attaching), " lost from before attaching"));
  if (census.possibly_lost > 0 && !profile.goes_by_sites())
    parts.push_back(cat(format_bytes(census.possibly_lost), " possibly lost"));
  const std::string sentence = cat(join(parts, ", "), census.outcome == CensusOfProcess::kExaminedAtExit
                                                          ? ", at the exit"
                                                          : cat(", as of ", format_duration(census.seconds)));
  const std::string others = processes_not_examined(profile);
  return others.empty() ? sentence : cat(sentence, "; ", others);
}

}  // namespace allocswap
