#pragma once

#include "launcher/run/backend_check.h"
#include "support/terminal.h"

namespace allocswap {

std::string backend_list(const Style& style);
std::string check_report(const std::vector<BackendCheck>& checks, const Style& style);

}  // namespace allocswap
