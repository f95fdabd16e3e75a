// Pages of mapped files, where they are most of what is resident.
#include <algorithm>

#include "profiler/analysis/causes/evidence.h"

namespace allocswap {

std::vector<Lead> find_file_pages(const Evidence& evidence) {
  const double files = evidence.end().parts[MemorySample::kFiles];
  if (evidence.profile.is_filtered() || files < std::max(2 * kLeastToExplain, evidence.end().resident() / 2))
    return {};
  return {{{.kind = Cause::kFilePages, .bytes = files, .file = evidence.profile.largest_file}}};
}

}  // namespace allocswap
