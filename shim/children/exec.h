#pragma once

namespace allocswap::shim {

// Call it at start-up: after a fork, a lookup could meet a loader lock that another thread held.
void find_exec_functions();

}  // namespace allocswap::shim
