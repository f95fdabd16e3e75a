#pragma once

#include "launcher/live/inspection.h"
#include "support/terminal.h"

namespace allocswap {

std::string inspection_text(const Inspection& inspection, const Style& style);
std::string inspection_json(const Inspection& inspection);

}  // namespace allocswap
