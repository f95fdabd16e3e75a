#pragma once

#include "launcher/backend/description.h"

namespace allocswap {

// Checks each setting, and gives it the name and the form that this version of the allocator reads.
// Adds a notice for one that is left out, or passed on unchecked.
Values translate_settings(const Values& values, const Description& description, Version version,
                          Notices& notices);

}  // namespace allocswap
