// Our operators cost one more call than the allocator's own, which shows in a program that makes little else.
#pragma once

namespace allocswap::shim {

// Sends the program's calls straight to each operator of the allocator's that behaves as the runtime's does.
// Ours stay wherever the loader's tables cannot be written.
void bind_operators();

}  // namespace allocswap::shim
