// In place of visit.cpp, on a processor whose registers we do not know.
#include "launcher/attach/visit.h"
#include "support/error.h"

namespace allocswap {

Descriptor copy_visitor_library() {
  fail("attaching needs x86-64 or 64-bit Arm; start the program under 'allocswap profile' instead");
}

VisitResult begin_recording_in(pid_t /*pid*/, int /*library*/, int /*recording*/, Patience /*patience*/) {
  return {};
}
VisitResult end_recording_in(pid_t /*pid*/, Patience /*patience*/) { return {}; }

std::vector<uint64_t> read_registers(pid_t /*pid*/, pid_t /*thread*/) { return {}; }

}  // namespace allocswap
