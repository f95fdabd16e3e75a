// An allocator's own functions, such as sdallocx, tc_new and mi_zalloc. A program may probe for them, and use
// them on the blocks of malloc. So a shim that counts or rounds the one must do so for the others.
#pragma once

namespace allocswap::shim {

// Exporting these would make them seem to exist on every allocator, so the backend's own are diverted.
void divert_own_api();

}  // namespace allocswap::shim
