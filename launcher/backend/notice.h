#pragma once

#include <string>
#include <vector>

namespace allocswap {

// Something about a spec that its user should hear before the program starts.
struct Notice {
  enum Kind {
    kSettingIgnored,
    kSettingUnchecked,
    kTrimActsAsLean,
    kTrimNeedsMallocTrim,
    kTrimNeedsSmallPages,
    kHugePagesStayPinned,
    kKernelHasNoHugePages,
    kHugePagesAreVast,
    kPrefaultNeedsOtherBackend,
    kPrefaultNeedsOtherKernel,
    kPreloadLeftOut,
    kOnlyCannotSee,
    kDirectNeedsZydis,
    kDirectForbidden,
    kDirectUnderAudit,
    kDirectNeedsCache,
    kDirectPlansNotSaved,
  };

  Kind kind;
  std::string subject = {};    // The setting, the kernel's mode or the file.
  std::string allocator = {};  // With its version.
};
using Notices = std::vector<Notice>;

}  // namespace allocswap
