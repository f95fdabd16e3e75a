#pragma once

#include <sys/prctl.h>

namespace allocswap::capture {

// Whether this option of prctl comes just before a filter on system calls, however that is then installed.
constexpr bool begins_sandbox(int option) {
  return option == PR_SET_NO_NEW_PRIVS || option == PR_SET_SECCOMP;
}

}  // namespace allocswap::capture
