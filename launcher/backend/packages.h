// How to get an allocator that is missing.
#pragma once

#include "launcher/backend/description.h"

namespace allocswap {

// The package that has it, and the command that installs that, on this distribution.
std::string package_name(const Description& description);
std::string install_command(const Description& description);

}  // namespace allocswap
