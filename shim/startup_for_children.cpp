// Starts the library that has the check of children and nothing else. It is in the programs that --only
// passes over, and in those whose swap needs a library but no shim.
#include "kernel/keep_errno.h"
#include "profiler/capture/chunk_writer.h"
#include "shim/children/check.h"
#include "shim/confinement.h"
#include "shim/loader/settings.h"

namespace allocswap::shim {
namespace {

[[gnu::constructor]] void start_checking() {
  const KeepErrno keep_errno;
  watch_confinement();
  start_checking_children(capture::open_recording(
      find_variable(recording::kVariable, own_variables(), settings::kForMatchPrefix)));
}

}  // namespace
}  // namespace allocswap::shim
