// A run's memory over time, as HTML.
#pragma once

#include "profiler/export/report.h"

namespace allocswap {

// Resident memory in its parts, and beside it the sites that explain it.
std::string memory_charts(const ReportRequest& request);

}  // namespace allocswap
