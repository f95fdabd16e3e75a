#pragma once

namespace allocswap::shim {

// Call it at start-up, before libc's table of symbols is made to lead to us.
void watch_confinement();

}  // namespace allocswap::shim
