// The shim is the first preload, so this runs after every other library's constructor, and before
// the program's own.
#include <sys/prctl.h>

#include <cstdlib>

#include "profiler/capture/keep_errno.h"
#include "shim/backend.h"
#include "shim/environment.h"
#include "shim/observer.h"
#include "shim/settings.h"
#include "shim/trim.h"

namespace allocswap::shim {
namespace {

[[gnu::constructor]] void start_shim() {
  const KeepErrno keep_errno;
  resolve_backend();
  find_release_call();
  if (find_setting(settings::kNoHugePages) != nullptr) prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  if (find_setting(settings::kAllowHugePages) != nullptr) prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0);
#ifdef ALLOCSWAP_RECORDS
  capture::finish_startup();
#endif
  const char* period = find_setting(settings::kTrimMilliseconds);
  const bool no_children = find_setting(settings::kNoChildren) != nullptr;
  // An allocator reads its variables and registers its fork handlers at its first call.
  if (period != nullptr || no_children) {
    [[maybe_unused]] const Observer::Pause not_the_programs;
    backend.free(backend.malloc(1));
  }
  if (period != nullptr) start_trimming(std::strtol(period, nullptr, 10));
  if (no_children) restore_environment();
}

}  // namespace
}  // namespace allocswap::shim
