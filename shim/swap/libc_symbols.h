// RTLD_DEEPBIND, dlsym on libc's own handle and dlmopen all pass a preload by, and look in libc's table of
// symbols. So that table is made to lead to the allocator in use.
#pragma once

namespace allocswap::shim {

// Call it once all that needs glibc's own functions has found them.
void redirect_libc_symbols();

}  // namespace allocswap::shim
